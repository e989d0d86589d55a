#include "tensor/convert.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "tensor/element.hpp"

namespace kiln {

static_assert(std::numeric_limits<long double>::digits >= 64);

long double exact_at(const Array& array, int64_t element) {
  if (!exceeds_double(array.dtype)) return array.at(element);
  uint64_t bits = 0;
  std::memcpy(&bits, array.data(element), sizeof bits);
  if (array.dtype == DType::u64) return bits;
  return static_cast<int64_t>(bits);
}

std::optional<int64_t> first_not_held(const Array& array, DType dtype) {
  // As a double, the largest i64 is out of its own range.
  const bool is_to_signed = array.dtype == DType::u64 && dtype == DType::i64;
  std::vector<std::optional<int64_t>> found(array.count() / chunk_elements + 1);
  for_each_chunk(array.count(), [&](int64_t position, int64_t length) {
    for (const double value : array.values(position, length)) {
      if (is_to_signed ? exact_at(array, position) > INT64_MAX : !holds(dtype, value)) {
        found[position / chunk_elements] = position;
        return;
      }
      ++position;
    }
  });
  const auto first = std::ranges::find_if(found, [](auto position) { return position.has_value(); });
  return first != found.end() ? *first : std::nullopt;
}

Merging measure_merging(const Array& before, const Array& after) {
  // Runs of neighbours, because in a series it is they that merge.
  constexpr int64_t runs = 64;
  constexpr int64_t run_length = 1024;
  const int64_t count = before.count();
  const int64_t step = std::max(run_length, (count + runs - 1) / runs);
  std::vector<std::pair<long double, double>> values;
  for (int64_t start = 0; start < count; start += step) {
    for (int64_t at = start; at < std::min(count, start + run_length); ++at) {
      if (!std::isnan(after.at(at))) values.emplace_back(exact_at(before, at), after.at(at));
    }
  }
  std::ranges::sort(values);

  Merging merging{.sampled = std::ssize(values)};
  long double lowest = 0;  // of those that round alike
  for (size_t i = 0; i < values.size(); ++i) {
    if (i > 0 && values[i].first == values[i - 1].first) continue;
    ++merging.distinct_before;
    if (i > 0 && values[i].second == values[i - 1].second) {
      merging.widest = std::max(merging.widest, static_cast<double>(values[i].first - lowest));
    } else {
      ++merging.distinct_after;
      lowest = values[i].first;
    }
  }
  return merging;
}

}  // namespace kiln
