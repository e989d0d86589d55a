// What the parts of a diagnosis share.
#pragma once

#include "base/format.hpp"
#include "verify/diagnosis/diagnosis.hpp"

namespace kiln {

/// An output, and which of its elements are wrong.
struct Mismatch : WrongOutput {
  explicit Mismatch(const WrongOutput& wrong_output);

  /// The error that an element may have.
  [[nodiscard]] double allowed(int64_t at) const { return bound.at(at, expected.at(at)); }
  /// Whether `value` would pass for the element at this position.
  [[nodiscard]] bool passes(double value, int64_t at) const;
  /// How far beyond its bound an element is: 1 is the bound.
  [[nodiscard]] double excess(int64_t at) const;
  [[nodiscard]] bool is_unwritten(int64_t at) const;
  /// "axis 1 (N)".
  [[nodiscard]] std::string axis_name(size_t axis) const;

  template <class Test>
  [[nodiscard]] bool all_wrong(const Test& test) const {
    for (int64_t at = first; at <= last; ++at) {
      if (is_wrong[at] && !test(at)) return false;
    }
    return true;
  }
  template <class Visit>
  void for_each_wrong(const Visit& visit) const {
    for (int64_t at = first; at <= last; ++at) {
      if (is_wrong[at]) visit(at);
    }
  }

  int64_t count;
  Shape strides;
  double root_mean_square;  ///< of the expected values
  std::vector<bool> is_wrong;
  int64_t wrong = 0;
  int64_t first = 0;
  int64_t last = -1;
  /// Enough elements are far enough out for a formula that fits them all to mean something.
  bool is_telling = false;
};

/// The position of each element of a tensor with `shape`, in a copy whose axes are in `order`.
int64_t position_in(int64_t at, const Shape& shape, const Shape& order);

/// Never written, NaN, infinite or zero.
std::vector<Finding> find_missing_values(const Mismatch& mismatch);
/// Not clamped, negated, scaled, offset, or a plain function of the right values.
std::optional<Finding> find_changed_values(const Mismatch& mismatch);
/// Scaled or offset by an amount that differs from row to row.
std::vector<Finding> find_changed_rows(const Mismatch& mismatch);
/// Transposed, permuted or shifted.
std::optional<Finding> find_moved_values(const Mismatch& mismatch);
std::vector<Finding> find_places(const Mismatch& mismatch);
/// Small or gross.
std::optional<Finding> find_size(const Mismatch& mismatch);

}  // namespace kiln
