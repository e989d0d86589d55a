// NumPy's .npy files: versions 1 to 3, either byte order, C or Fortran order.
#pragma once

#include "base/limits.hpp"
#include "tensor/array.hpp"

namespace kiln {

Array read_npy(const std::string& path, const Limits& limits);

/// NumPy has no bf16, so that is written as float32, which holds it exactly.
void write_npy(const std::string& path, const Array& array);

}  // namespace kiln
