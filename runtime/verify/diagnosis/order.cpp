// Whether the output holds the right values in the wrong places.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "verify/diagnosis/mismatch.hpp"

namespace kiln {
namespace {

constexpr size_t most_permuted_axes = 5;
constexpr int64_t most_reordered = 8;
constexpr int64_t most_sorted = 1 << 22;
constexpr std::array<int64_t, 12> shift_sizes{1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024};

/// Whether every element is the expected one from `source(position)`. The wrong ones go first, to fail early.
template <class Source>
bool comes_from(const Mismatch& mismatch, const Source& source) {
  const auto matches = [&](int64_t at) { return mismatch.passes(mismatch.got.at(at), source(at)); };
  if (!mismatch.all_wrong(matches)) return false;
  for (int64_t at = 0; at < mismatch.count; ++at) {
    if (!mismatch.is_wrong[at] && !matches(at)) return false;
  }
  return true;
}

std::optional<Finding> find_transposition(const Mismatch& mismatch) {
  const Shape& shape = mismatch.got.shape;
  if (shape.size() > most_permuted_axes) return std::nullopt;
  Shape order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  while (std::ranges::next_permutation(order).found) {
    Shape stored(shape.size());
    Shape back(shape.size());
    std::vector<std::string> names;
    for (size_t i = 0; i < shape.size(); ++i) {
      stored[i] = shape[order[i]];
      back[order[i]] = static_cast<int64_t>(i);
      names.push_back(mismatch.axes[order[i]]);
    }
    if (!comes_from(mismatch, [&](int64_t at) { return position_in(at, stored, back); })) continue;
    return Finding{"transposed",
                   kiln::format("it is the right result transposed: stored with its axes in the order {}, as [{}]",
                                to_string(order), join(names))};
  }
  return std::nullopt;
}

std::optional<Finding> find_reordering(const Mismatch& mismatch, size_t axis) {
  const int64_t extent = mismatch.got.shape[axis];
  const int64_t stride = mismatch.strides[axis];
  const auto moved = [&](int64_t at, int64_t to) { return at + (to - at / stride % extent) * stride; };
  if (comes_from(mismatch, [&](int64_t at) { return moved(at, extent - 1 - at / stride % extent); })) {
    return Finding{"permuted", "it is the right result reversed along " + mismatch.axis_name(axis)};
  }
  if (extent > most_reordered || mismatch.count < 4 * extent) return std::nullopt;

  Shape sources;
  for (int64_t slice = 0; slice < extent; ++slice) {
    const auto is_copy_of = [&](int64_t other) {
      for (int64_t start = slice * stride; start < mismatch.count; start += extent * stride) {
        for (int64_t at = start; at < start + stride; ++at) {
          if (!mismatch.passes(mismatch.got.at(at), moved(at, other))) return false;
        }
      }
      return true;
    };
    int64_t step = 0;
    while (step < extent && !is_copy_of((slice + step) % extent)) ++step;
    if (step == extent) return std::nullopt;
    sources.push_back((slice + step) % extent);
  }
  const bool repeats =
      std::ranges::any_of(sources, [&](int64_t source) { return std::ranges::count(sources, source) > 1; });
  return Finding{repeats ? "repeated" : "permuted", kiln::format("along {} it holds the right result's entries {}",
                                                                 mismatch.axis_name(axis), to_string(sources))};
}

/// Along an axis of this extent and stride. What is shifted in from beyond its end may be anything.
std::optional<int64_t> find_shift(const Mismatch& mismatch, int64_t extent, int64_t stride) {
  for (const int64_t size : shift_sizes) {
    for (const int64_t shift : {size, -size}) {
      int64_t explained = 0;
      const bool fits = 2 * size <= extent && mismatch.all_wrong([&](int64_t at) {
        const int64_t from = at / stride % extent + shift;
        if (from < 0 || from >= extent) return true;
        explained += int64_t{mismatch.got.at(at) != 0};
        return mismatch.passes(mismatch.got.at(at), at + shift * stride);
      });
      if (fits && explained >= 8 && 2 * explained > mismatch.wrong) return shift;
    }
  }
  return std::nullopt;
}

Finding shift_finding(int64_t shift, const std::string& along) {
  return {"shifted", kiln::format("it is shifted {}: the element at i holds the value for i {} {}", along,
                                  shift > 0 ? '+' : '-', std::abs(shift))};
}

bool is_shuffled(const Mismatch& mismatch) {
  if (mismatch.wrong > most_sorted) return false;
  std::vector<double> got;
  std::vector<double> expected;
  mismatch.for_each_wrong([&](int64_t at) {
    got.push_back(mismatch.got.at(at));
    expected.push_back(mismatch.expected.at(at));
  });
  const auto allowed = [&](double value) { return mismatch.bound.atol + mismatch.bound.rtol * std::abs(value); };
  const auto agree = [&](std::span<double> these, std::span<double> those) {
    std::ranges::sort(these);
    std::ranges::sort(those);
    return std::ranges::equal(these, those, [&](double a, double b) { return std::abs(a - b) <= allowed(b); });
  };
  // Enough values from one distribution agree once sorted, whatever they are. Then so do the two halves.
  std::array<std::vector<double>, 2> halves;
  for (size_t i = 0; i < expected.size() / 2 * 2; ++i) halves.at(i % 2).push_back(expected[i]);
  const auto is_near = [&](double a, double b) { return std::abs(a - b) <= 8 * allowed(b); };
  return !std::ranges::equal(got, expected, is_near) && agree(got, expected) && !agree(halves[0], halves[1]) &&
         (!is_narrow_float(mismatch.got.dtype) ||
          std::ranges::equal(got, expected, [&](double a, double b) { return std::abs(a - b) <= allowed(b) / 4; }));
}

}  // namespace

int64_t position_in(int64_t at, const Shape& shape, const Shape& order) {
  const Shape index = unravel(at, shape);
  int64_t position = 0;
  for (const int64_t axis : order) position = position * shape[axis] + index[axis];
  return position;
}

std::optional<Finding> find_moved_values(const Mismatch& mismatch) {
  if (!mismatch.is_telling) return std::nullopt;
  const Shape& shape = mismatch.got.shape;
  if (auto found = find_transposition(mismatch)) return found;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (auto found = find_reordering(mismatch, axis)) return found;
  }
  if (const auto shift = find_shift(mismatch, mismatch.count, 1)) return shift_finding(*shift, "in memory");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto shift = find_shift(mismatch, shape[axis], mismatch.strides[axis]);
    if (shift) return shift_finding(*shift, "along " + mismatch.axis_name(axis));
  }
  const bool sortable =
      mismatch.all_wrong([&](int64_t at) { return std::isfinite(mismatch.got.at(at) + mismatch.expected.at(at)); });
  if (sortable && is_shuffled(mismatch)) return Finding{"permuted", "they are the right values in another order"};
  return std::nullopt;
}

}  // namespace kiln
