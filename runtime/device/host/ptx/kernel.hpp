#pragma once

#include "device/device.hpp"

namespace kiln::ptx {

/// A kernel that runs by emulation of its PTX.
std::unique_ptr<Kernel> load_kernel(const BuiltKernel& built, const Target& target);

/// Fails as `unsupported`, naming the instruction, if the kernel may reach one that is not emulated.
void check_supported(const BuiltKernel& built);

}  // namespace kiln::ptx
