#pragma once

#include "device/device.hpp"

namespace kiln {

/// Fails with the reason if there is no GPU.
std::vector<DeviceInfo> list_cuda_devices();

/// With no ordinal: the GPU of a guest's current context, or else the first.
std::unique_ptr<Device> open_cuda_device(std::optional<int64_t> ordinal, ContextUse use);

}  // namespace kiln
