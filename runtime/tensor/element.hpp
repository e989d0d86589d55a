// Tensor elements on the host, whatever their dtype.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/dtype.hpp"

namespace kiln {

/// Converts `count` elements to double, which is exact except for integers beyond 2^53.
void decode(DType dtype, const void* elements, int64_t count, double* values);

/// Rounds `count` values to the nearest element. Integers saturate, and NaN becomes 0.
void encode(DType dtype, const double* values, int64_t count, void* elements);

/// The greatest finite value.
double largest_value(DType dtype);

/// Whether an element of this dtype holds `value`: exactly for an integer, without overflow for the others.
bool holds(DType dtype, double value);

}  // namespace kiln
