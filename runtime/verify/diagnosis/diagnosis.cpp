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
    worst.push_back({mismatch.index_of(at), mismatch.got.at(at), mismatch.expected.at(at),
                     !mismatch.initial && mismatch.is_unwritten(at), format_element(mismatch.got, at, 7),
                     format_element(mismatch.expected, at, 7)});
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

Shape WrongOutput::index_of(int64_t at) const {
  Shape index = unravel(at, got.shape);
  for (size_t axis = 0; axis < sampled_entries.size(); ++axis) {
    if (!sampled_entries[axis].empty()) index[axis] = sampled_entries[axis][index[axis]];
  }
  return index;
}

std::string describe(const WrongOutput& wrong_output) {
  const Array& got = wrong_output.got;
  const int64_t at = wrong_output.comparison.worst;
  const bool is_unwritten = !wrong_output.initial && holds_poison(got, at, wrong_output.integer_poison);
  std::string text = kiln::format(
      "'{}' is wrong in {} of {}; the worst, at {}, {} and should be {}", wrong_output.output,
      wrong_output.comparison.wrong,
      count_of(got.count(), wrong_output.sampled_entries.empty() ? "element" : "sampled element"),
      to_string(wrong_output.index_of(at)), is_unwritten ? "was never written" : "is " + format_element(got, at, 9),
      format_element(wrong_output.expected, at, 9));
  if (!wrong_output.is_ill_conditioned) return text;
  return text + "; the problem is ill-conditioned" + (got.dtype == DType::f64 ? "" : ": use f64");
}

Diagnosis diagnose(const WrongOutput& wrong_output) {
  const Mismatch mismatch(wrong_output);
  Diagnosis diagnosis{wrong_output.output, mismatch.count, mismatch.wrong};
  if (mismatch.wrong == 0) return diagnosis;
  diagnosis.worst = worst_of(mismatch);
  diagnosis.map = map_of(mismatch);

  std::vector<Finding>& findings = diagnosis.findings;
  findings = find_missing_values(mismatch);
  const bool is_missing =
      !findings.empty() &&
      (findings[0].kind == "zero" || mismatch.all_wrong([&](int64_t at) { return mismatch.is_unwritten(at); }));
  std::optional<Finding> likeness = is_missing ? std::nullopt : find_changed_values(mismatch);
  // The elements of a sample are not each other's neighbours.
  const bool is_whole = wrong_output.sampled_entries.empty();
  if (!likeness && !is_missing && is_whole) likeness = find_moved_values(mismatch);
  if (likeness) findings.insert(findings.begin(), *likeness);
  const bool has_cause = !findings.empty();
  if (is_whole) std::ranges::move(find_places(mismatch), std::back_inserter(findings));
  if (!has_cause) std::ranges::move(find_changed_rows(mismatch), std::back_inserter(findings));
  if (const auto size = has_cause ? std::nullopt : find_size(mismatch)) findings.push_back(*size);
  return diagnosis;
}

}  // namespace kiln
