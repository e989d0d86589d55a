#include "tensor/compare.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "tensor/convert.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

/// One partial result for each chunk, so that sums do not depend on how threads shared the work.
template <class Partial, class Work>
std::vector<Partial> by_chunk(int64_t count, const Work& work) {
  std::vector<Partial> partials((count + chunk_elements - 1) / chunk_elements);
  for_each_chunk(count, [&](int64_t first, int64_t length) { partials[first / chunk_elements] = work(first, length); });
  return partials;
}

/// A comparison whose means are still sums.
struct Tally {
  Comparison totals;
  int64_t nonzero = 0;

  void add(int64_t position, double error, double expected, double bound) {
    nonzero += int64_t{expected != 0};
    if (error == 0) return;
    const double used = error == HUGE_VAL ? error : error / bound;
    const double relative = expected == 0 ? 0 : error == HUGE_VAL ? error : error / std::abs(expected);
    merge({int64_t{used > 1}, position, used, error, error, relative, relative});
  }

  void merge(const Comparison& other) {
    if (other.tolerance_used > totals.tolerance_used) totals.worst = other.worst;
    totals.wrong += other.wrong;
    totals.tolerance_used = std::max(totals.tolerance_used, other.tolerance_used);
    totals.max_abs_error = std::max(totals.max_abs_error, other.max_abs_error);
    totals.max_rel_error = std::max(totals.max_rel_error, other.max_rel_error);
    totals.mean_abs_error += other.mean_abs_error;
    totals.mean_rel_error += other.mean_rel_error;
  }
};

}  // namespace

double Bound::at(int64_t position, double expected) const {
  if (!std::isfinite(expected)) return 0;
  const double on_value = atol + rtol * std::abs(expected);
  if (!change) return on_value;
  const double initial = change->initial.at(position);
  return std::fmin(on_value, change->atol + rtol * std::abs(expected - initial) +
                                 change->rounding * std::max(std::abs(expected), std::abs(initial)));
}

double Bound::error(DType dtype, double got, double expected) const {
  if (got == expected || (equal_nan && std::isnan(got) && std::isnan(expected))) return 0;
  // Conversions to 8 bits saturate.
  const bool overflowed =
      std::isinf(got) || (size_of(dtype) == 1 && is_floating(dtype) && std::abs(got) == largest_value(dtype));
  if (overflowed && got * expected > 0) return std::max(largest_value(dtype) - std::abs(expected), 0.0);
  const double distance = std::abs(got - expected);
  return std::isnan(distance) ? HUGE_VAL : distance;
}

void Bound::widen(double least) {
  atol = std::max(atol, least);
  if (change) change->atol = std::max(change->atol, least);
}

double error_at(const Array& got, const Array& expected, int64_t element, const Bound& bound) {
  if (exceeds_double(got.dtype) && exceeds_double(expected.dtype))
    return static_cast<double>(std::abs(exact_at(got, element) - exact_at(expected, element)));
  const double value = got.at(element);
  if (std::isnan(value) && holds_poison(got, element, 0) && size_of(got.dtype) > 1) return HUGE_VAL;
  return bound.error(got.dtype, value, expected.at(element));
}

std::string format_element(const Array& array, int64_t element, int digits) {
  if (!is_floating(array.dtype)) return kiln::format("{:.0f}", exact_at(array, element));
  return kiln::format("{:.{}g}", array.at(element), digits);
}

Summary summarise(const Array& array) {
  struct Partial {
    long double squares = 0;  // long, so that the square of any double fits
    int64_t finite = 0;
    Summary summary;
  };
  const auto partials = by_chunk<Partial>(array.count(), [&](int64_t position, int64_t length) {
    Partial partial;
    for (const double value : array.values(position, length)) {
      if (std::isnan(value) && partial.summary.nan_count++ == 0) partial.summary.first_nan = position;
      partial.summary.largest = std::max(partial.summary.largest, std::abs(value));
      if (std::isfinite(value)) partial.squares += static_cast<long double>(value) * value;
      partial.finite += int64_t{std::isfinite(value)};
      ++position;
    }
    return partial;
  });
  Partial all;
  for (const auto& [squares, finite, summary] : partials) {
    if (all.summary.nan_count == 0) all.summary.first_nan = summary.first_nan;
    all.summary.nan_count += summary.nan_count;
    all.summary.largest = std::max(all.summary.largest, summary.largest);
    all.squares += squares;
    all.finite += finite;
  }
  all.summary.root_mean_square = static_cast<double>(std::sqrt(all.squares / std::max<int64_t>(all.finite, 1)));
  return all.summary;
}

Comparison compare(const Array& got, const Array& expected, const Bound& bound) {
  const bool is_plain = !exceeds_double(got.dtype) && size_of(got.dtype) > 1;
  const auto tallies = by_chunk<Tally>(got.count(), [&](int64_t first, int64_t length) {
    const std::vector<double> actual = got.values(first, length);
    const std::vector<double> wanted = expected.values(first, length);
    Tally tally;
    for (int64_t i = 0; i < length; ++i) {
      double error = std::abs(actual[i] - wanted[i]);
      if (!is_plain || !std::isfinite(error)) error = error_at(got, expected, first + i, bound);
      tally.add(first + i, error, wanted[i], bound.at(first + i, wanted[i]));
    }
    return tally;
  });
  Tally all;
  for (const Tally& tally : tallies) {
    all.merge(tally.totals);
    all.nonzero += tally.nonzero;
  }
  all.totals.mean_abs_error /= static_cast<double>(std::max<int64_t>(got.count(), 1));
  all.totals.mean_rel_error /= static_cast<double>(std::max<int64_t>(all.nonzero, 1));
  return all.totals;
}

bool holds_poison(const Array& array, int64_t element, uint8_t integer_poison) {
  const auto poison = static_cast<std::byte>(is_floating(array.dtype) ? 0xff : integer_poison);
  return std::all_of(array.data(element), array.data(element + 1), [&](std::byte byte) { return byte == poison; });
}

}  // namespace kiln
