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

/// All that decides whether an element passes.
struct Bound {
  /// For an output that is updated in place, where a wrong update can be far smaller than the value.
  struct Change {
    Array initial;
    double atol;
    double rounding;  ///< the share of the value that storing it may cost
  };

  double atol = 0;
  double rtol = 0;
  bool equal_nan = false;
  std::optional<Change> change;

  /// The most error that the element at `position` may have.
  [[nodiscard]] double at(int64_t position, double expected) const;
  /// How far an element of this dtype is from what is expected. A value beyond the dtype's range is matched by what it
  /// converts to, and NaN is infinitely far from everything unless `equal_nan` is set.
  [[nodiscard]] double error(DType dtype, double got, double expected) const;
  /// Makes the absolute part at least this.
  void widen(double least);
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

Comparison compare(const Array& got, const Array& expected, const Bound& bound);

/// `Bound::error` for one element of two arrays. It is exact for 64-bit integers, and infinite for NaN that is poison.
double error_at(const Array& got, const Array& expected, int64_t element, const Bound& bound);

/// An integer in full, and a float to this many digits.
std::string format_element(const Array& array, int64_t element, int digits);

/// Whether an element still holds the byte that it was poisoned with.
bool holds_poison(const Array& array, int64_t element, uint8_t integer_poison);

}  // namespace kiln
