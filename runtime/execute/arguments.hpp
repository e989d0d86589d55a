#pragma once

#include "device/device.hpp"

namespace kiln {

/// A launch's arguments as the kernel's parameters take them, each in the low bytes of one value. Fails on a wrong
/// count, a pointer to the wrong type, or a number that does not fit. With no regions, it only checks.
std::vector<uint64_t> pack_arguments(const Launch& launch, const BuiltKernel& kernel, Regions regions);

}  // namespace kiln
