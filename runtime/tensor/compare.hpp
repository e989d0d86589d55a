#pragma once

#include <optional>

#include "base/fields.hpp"
#include "tensor/array.hpp"

namespace kiln {

/// An element passes if its error is at most `atol + rtol |expected|`.
struct Tolerance {
  double atol = 0;
  double rtol = 0;

  KILN_FIELDS(atol, rtol)
};

struct Summary {
  double root_mean_square = 0;  ///< of the finite elements
  double largest = 0;           ///< magnitude
  int64_t nan_count = 0;
  int64_t first_nan = 0;
};

Summary summarise(const Array& array);

struct Comparison {
  int64_t wrong = 0;
  int64_t worst = 0;          ///< the position of the element that uses most of its tolerance
  double tolerance_used = 0;  ///< that element's share: 1 is the bound
  double max_abs_error = 0;
  double mean_abs_error = 0;
  double max_rel_error = 0;  ///< relative errors leave out the elements that are expected to be 0
  double mean_rel_error = 0;

  KILN_FIELDS(wrong, worst, tolerance_used, max_abs_error, mean_abs_error, max_rel_error, mean_rel_error)
};

/// NaN never passes, infinities must match, and integers must be equal whatever the tolerance.
Comparison compare(const Array& got, const Array& expected, Tolerance tolerance);

/// Whether an element still holds the byte that it was poisoned with.
bool holds_poison(const Array& array, int64_t element, uint8_t integer_poison);

}  // namespace kiln
