#pragma once

#include "device/device.hpp"

namespace kiln {

DeviceInfo host_device_info();

/// The CPU, interpreting the PTX that a GPU would run, with every memory access checked.
std::unique_ptr<Device> open_host_device();

}  // namespace kiln
