#pragma once

#include "device/device.hpp"

namespace kiln {

DeviceInfo host_device_info();

/// The CPU, running the same kernel source as a GPU would, with every memory access checked.
std::unique_ptr<Device> open_host_device();

}  // namespace kiln
