#include "verify/diagnosis/diagnosis.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text.hpp"
#include "verify/diagnosis/mismatch.hpp"

namespace kiln {
namespace {

constexpr size_t listed_elements = 4;
constexpr int64_t map_height = 48;
constexpr int64_t map_width = 128;

std::vector<WrongElement> worst_of(const Mismatch& mismatch) {
  // Every wrong integer is infinitely far beyond its bound.
  const auto rank = [&](int64_t at) {
    return is_floating(mismatch.got.dtype) ? mismatch.excess(at)
                                           : std::abs(mismatch.got.at(at) - mismatch.expected.at(at));
  };
  std::vector<std::pair<double, int64_t>> ranked;
  mismatch.for_each_wrong([&](int64_t at) {
    const double own = rank(at);
    ranked.emplace(std::ranges::find_if(ranked, [&](auto& other) { return other.first < own; }), own, at);
    if (ranked.size() > listed_elements) ranked.pop_back();
  });
  std::vector<WrongElement> worst;
  for (const auto& [own, at] : ranked) {
    worst.push_back({unravel(at, mismatch.got.shape), mismatch.got.at(at), mismatch.expected.at(at),
                     !mismatch.initial && mismatch.is_unwritten(at)});
  }
  return worst;
}

/// Splits the axes into rows and columns where that is nearest to the map's own proportions. A vector is folded.
ErrorMap lay_out(const Mismatch& mismatch) {
  const auto side = static_cast<uint64_t>(std::sqrt(mismatch.count * map_width / map_height));
  ErrorMap map{.columns = std::min(mismatch.count, static_cast<int64_t>(std::bit_ceil(side)))};
  double best = HUGE_VAL;
  for (size_t axis = 1; axis < mismatch.axes.size(); ++axis) {
    const int64_t columns = mismatch.strides[axis - 1];
    const double misfit = std::abs(std::log(static_cast<double>(columns) / static_cast<double>(side)));
    if (columns == 1 || columns == mismatch.count || misfit >= best) continue;
    best = misfit;
    const auto cut = mismatch.axes.begin() + static_cast<int64_t>(axis);
    map = {.columns = columns,
           .row_axes = join({mismatch.axes.begin(), cut}),
           .column_axes = join({cut, mismatch.axes.end()})};
  }
  map.rows = (mismatch.count + map.columns - 1) / map.columns;
  return map;
}

ErrorMap map_of(const Mismatch& mismatch) {
  ErrorMap map = lay_out(mismatch);
  const int64_t height = std::min(map.rows, map_height);
  const int64_t width = std::min(map.columns, map_width);
  std::vector<std::pair<int64_t, int64_t>> counts(height * width);  // wrong, and all
  for (int64_t at = 0; at < mismatch.count; ++at) {
    auto& [wrong, all] = counts[at / map.columns * height / map.rows * width + at % map.columns * width / map.columns];
    wrong += int64_t{mismatch.is_wrong[at]};
    ++all;
  }
  map.cells.resize(height);
  for (int64_t cell = 0; cell < height * width; ++cell) {
    const auto [wrong, all] = counts[cell];
    if (all > 0) map.cells[cell / width].push_back(static_cast<float>(wrong) / static_cast<float>(all));
  }
  return map;
}

}  // namespace

Diagnosis diagnose(const WrongOutput& wrong_output) {
  const Mismatch mismatch(wrong_output);
  Diagnosis diagnosis{wrong_output.output, mismatch.count, mismatch.wrong};
  if (mismatch.wrong == 0) return diagnosis;
  diagnosis.worst = worst_of(mismatch);
  diagnosis.map = map_of(mismatch);

  std::vector<Finding>& findings = diagnosis.findings;
  findings = find_missing_values(mismatch);
  const bool all_zero = !findings.empty() && findings[0].kind == "zero";
  std::optional<Finding> likeness = all_zero ? std::nullopt : find_changed_values(mismatch);
  if (!likeness && !all_zero) likeness = find_moved_values(mismatch);
  if (likeness) findings.insert(findings.begin(), *likeness);
  const bool has_cause = !findings.empty();
  std::ranges::move(find_places(mismatch), std::back_inserter(findings));
  if (const auto size = has_cause ? std::nullopt : find_size(mismatch)) findings.push_back(*size);
  return diagnosis;
}

}  // namespace kiln
