// A bundle that Kiln 0.3 made for the host has no PTX. Its kernels are shared objects, whose threads run as fibres and
// whose instrumented accesses call back into this folder. Nothing builds such kernels any more.
#pragma once

#include "device/host/native/grid.hpp"

namespace kiln {

std::unique_ptr<Kernel> load_native_kernel(const BuiltKernel& built, HostThreads& host_threads);

}  // namespace kiln
