#include "tensor/compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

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

Comparison compare(const Array& got, const Array& expected, Tolerance tolerance) {
  const bool exact = !is_floating(got.dtype);
  const bool by_bits = exceeds_double(got.dtype) && exceeds_double(expected.dtype);
  const auto tallies = by_chunk<Tally>(got.count(), [&](int64_t first, int64_t length) {
    const std::vector<double> actual = got.values(first, length);
    const std::vector<double> wanted = expected.values(first, length);
    Tally tally;
    for (int64_t i = 0; i < length; ++i) {
      double error = actual[i] == wanted[i] ? 0 : std::abs(actual[i] - wanted[i]);
      if (std::isnan(error)) error = HUGE_VAL;
      if (by_bits && error == 0) {
        error = std::memcmp(got.data(first + i), expected.data(first + i), size_of(got.dtype)) != 0 ? 1 : 0;
      }
      tally.add(first + i, error, wanted[i], exact ? 0 : tolerance.atol + tolerance.rtol * std::abs(wanted[i]));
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
