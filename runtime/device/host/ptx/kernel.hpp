#pragma once

#include "device/device.hpp"

namespace kiln::ptx {

/// A kernel that runs by emulation of its PTX.
std::unique_ptr<Kernel> load_kernel(const BuiltKernel& built, const Target& target);

/// Null if the kernel has variables, of which each load needs its own. Fails as `unsupported`, naming the instruction,
/// if the kernel may reach one that is not emulated.
std::shared_ptr<const Code> decode_for_any_load(const BuiltKernel& built);

}  // namespace kiln::ptx
