#pragma once

#include "device/cuda/context.hpp"

namespace kiln {

std::unique_ptr<Kernel> load_cuda_kernel(const Context& context, const Binary& binary);

}  // namespace kiln
