#include "plan/ranges.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"

namespace kiln {
namespace {

int64_t length_of(const DimRange& range) { return (range.high - range.low) / range.step + 1; }

/// Up to `most` values, in falling order.
std::vector<int64_t> sample_of(const DimRange& range, int64_t most) {
  std::set<int64_t, std::greater<>> steps;
  const int64_t last = length_of(range) - 1;
  const auto take = [&](int64_t step) {
    if (std::ssize(steps) < most) steps.insert(std::clamp<int64_t>(step, 0, last));
  };
  take(last);
  take(0);
  for (const int64_t offset : {0, 1, -1}) {
    for (int power = 0; power < 62; ++power) take(((int64_t{1} << power) + offset - range.low) / range.step);
  }
  // A run of neighbours meets every remainder, and an even spread the rest.
  for (int64_t i = 1; i <= std::min<int64_t>(last, 16); ++i) take(last - i);
  const int64_t gap = std::max<int64_t>(last / std::max<int64_t>(most - std::ssize(steps), 1), 1);
  for (int64_t step = last; step > 0 && std::ssize(steps) < most; step -= gap) take(step);

  std::vector<int64_t> values;
  for (const int64_t step : steps) values.push_back(range.low + step * range.step);
  return values;
}

}  // namespace

void check_ranges(const Spec& spec, const std::vector<DimRange>& ranges) {
  for (const DimRange& range : ranges) {
    if (find_named(spec.problem.dims, range.name) == nullptr) {
      reject({spec.path}, "{} has no dim '{}'{}", spec.name, range.name,
             suggestion(range.name, names_of(spec.problem.dims)));
    }
    if (find_named(ranges, range.name) != &range) reject({}, "the dim '{}' is given twice", range.name);
    if (range.low < 0 || range.high < range.low || range.high >= int64_t{1} << 62 || range.step < 1) {
      reject({}, "{} cannot go from {} to {} in steps of {}", range.name, range.low, range.high, range.step);
    }
  }
}

int64_t count_shapes(const std::vector<DimRange>& ranges) {
  double count = 1;
  for (const DimRange& range : ranges) count *= static_cast<double>(length_of(range));
  return static_cast<int64_t>(std::min(count, 0x1p62));
}

void for_each_shape(const Spec& spec, const InstanceOptions& choices, const Target& target,
                    const std::vector<DimRange>& ranges, int64_t most,
                    const std::function<void(const Instance&)>& visit) {
  const auto varying = std::ranges::count_if(ranges, [](const DimRange& range) { return length_of(range) > 1; });
  const auto each = count_shapes(ranges) <= most
                        ? most
                        : std::max<int64_t>(std::lround(std::pow(most, 1.0 / static_cast<double>(varying))), 1);
  std::vector<std::vector<int64_t>> values;
  InstanceOptions shaped = choices;
  for (const DimRange& range : ranges) {
    shaped.settings.insert(shaped.settings.begin() + std::ssize(values), {range.name});
    values.push_back(sample_of(range, each));
  }

  std::optional<Error> refusal;
  bool allowed = false;
  const std::function<void(size_t)> descend = [&](size_t axis) {
    if (axis < values.size()) {
      for (const int64_t value : values[axis]) {
        shaped.settings[axis].value = Expression(value);
        descend(axis + 1);
      }
      return;
    }
    std::optional<Instance> instance;
    const auto failure = attempt([&] { instance = instantiate(spec, shaped, target); });
    if (!refusal) refusal = failure;
    allowed = allowed || instance;
    if (instance) visit(*instance);
  };
  descend(0);
  if (!allowed) throw Error(*refusal);
}

}  // namespace kiln
