// What an array loses when it takes another dtype.
#pragma once

#include "tensor/array.hpp"

namespace kiln {

/// From here on, one double stands for several integers.
inline constexpr double first_inexact_integer = 0x1p53;

/// An element's value, unrounded even if it is a 64-bit integer.
long double exact_at(const Array& array, int64_t element);

/// The first element that `dtype` cannot hold: exactly for an integer, without overflow for the others.
std::optional<int64_t> first_not_held(const Array& array, DType dtype);

struct Merging {
  int64_t sampled = 0;  ///< the number of elements that the rest describes
  int64_t distinct_before = 0;
  int64_t distinct_after = 0;
  double widest = 0;  ///< the greatest difference between values that became one
};

/// How rounding `before` to `after` made distinct values equal. A large array is sampled, to bound the time.
Merging measure_merging(const Array& before, const Array& after);

}  // namespace kiln
