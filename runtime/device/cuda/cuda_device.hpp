#pragma once

#include "device/device.hpp"

namespace kiln {

/// Fails with the reason if there is no GPU.
std::vector<DeviceInfo> list_cuda_devices();

std::unique_ptr<Device> open_cuda_device(int64_t ordinal, const Toolkit& toolkit);

}  // namespace kiln
