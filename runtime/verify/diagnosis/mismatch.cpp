#include "verify/diagnosis/mismatch.hpp"

#include <cmath>
#include <cstring>

namespace kiln {

Mismatch::Mismatch(const WrongOutput& wrong_output)
    : WrongOutput(wrong_output),
      count(got.count()),
      strides(dense_strides(got.shape)),
      root_mean_square(summarise(expected).root_mean_square),
      is_wrong(count) {
  constexpr double far = 8;
  // Small integers agree by chance far more often than floats do.
  const int64_t fewest_telling = is_floating(got.dtype) ? 4 : 16;
  int64_t far_out = 0;
  for (int64_t at = 0; at < count; ++at) {
    if (error_at(got, expected, at, bound) <= allowed(at)) continue;
    is_wrong[at] = true;
    if (wrong++ == 0) first = at;
    last = at;
    far_out += int64_t{excess(at) > far};
  }
  is_telling = far_out >= fewest_telling;
}

bool Mismatch::passes(double value, int64_t at) const {
  return bound.error(got.dtype, value, expected.at(at)) <= allowed(at);
}

double Mismatch::excess(int64_t at) const {
  const double share = error_at(got, expected, at, bound) / allowed(at);
  return std::isnan(share) ? HUGE_VAL : share;
}

bool Mismatch::is_unwritten(int64_t at) const {
  return initial ? std::memcmp(got.data(at), initial->data(at), size_of(got.dtype)) == 0
                 : holds_poison(got, at, integer_poison);
}

std::string Mismatch::axis_name(size_t axis) const { return kiln::format("axis {} ({})", axis, axes.at(axis)); }

}  // namespace kiln
