#include "verify/shrink.hpp"

#include <algorithm>

namespace kiln {
namespace {

constexpr double shrinking_seconds = 15;

/// 1, 2, 3, 4, 5, 8, 9, 16, 17 and so on: a fault that needs a second tile shows first just past a power of two.
std::vector<int64_t> sizes_below(int64_t size) {
  std::vector<int64_t> sizes{1};
  for (int64_t power = 2; power < size; power *= 2) sizes.insert(sizes.end(), {power, power + 1});
  return sizes;
}

}  // namespace

TrialValues shrink(TrialValues values, const TrialSource& source,
                   const std::function<bool(const TrialValues&)>& fails) {
  const Deadline deadline(shrinking_seconds);
  const auto adopt = [&](TrialValues candidate) {
    candidate.is_varied = true;
    if (deadline.passed() || !source.allows(candidate) || !fails(candidate)) return false;
    values = std::move(candidate);
    return true;
  };
  // The smallest first, since whether a size fails says little about its neighbours, and small runs are quick.
  const auto cap = [&](size_t first, size_t end) {
    int64_t largest = 0;
    for (size_t i = first; i < end; ++i) largest = std::max(largest, values.dims[i].value);
    for (const int64_t size : sizes_below(largest)) {
      TrialValues candidate = values;
      for (size_t i = first; i < end; ++i)
        candidate.dims[i].value = std::min(values.dims[i].value, source.fit(values.dims[i].name, size));
      const bool is_same =
          std::ranges::equal(candidate.dims, values.dims, {}, &Named<int64_t>::value, &Named<int64_t>::value);
      if (is_same || adopt(candidate)) return;
    }
  };

  TrialValues with_usual_scalars = values;
  with_usual_scalars.scalars.clear();
  if (!values.scalars.empty()) adopt(with_usual_scalars);
  // All together first, which also suits dims that must stay equal.
  if (values.dims.size() > 1) cap(0, values.dims.size());
  for (size_t i = 0; i < values.dims.size(); ++i) cap(i, i + 1);
  return values;
}

}  // namespace kiln
