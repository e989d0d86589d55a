// Where the wrong elements lie.
#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "verify/diagnosis/mismatch.hpp"

namespace kiln {
namespace {

/// A wrong value passes now and then, the more so in a narrow type.
constexpr double nearly_all = 0.9;

Finding place(const char* kind, const std::string& text) { return {kind, text, false}; }

/// Whether `some` elements, scattered at random, would hardly ever all fall within this share of the whole.
bool is_no_accident(int64_t some, int64_t part, int64_t whole) {
  return static_cast<double>(some) * std::log(static_cast<double>(part) / static_cast<double>(whole)) < std::log(1e-3);
}

/// The size of tile or block that an unwritten tail could be left over from.
std::string left_over(const Mismatch& mismatch, int64_t start, int64_t extent) {
  if (!mismatch.all_wrong([&](int64_t at) { return mismatch.is_unwritten(at); })) return "";
  const auto tile = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(extent - start + 1)));
  if (start % tile != 0) return "";
  const int64_t largest = start & -start;
  if (largest < 4) return "";
  return kiln::format(", which is what remains after whole tiles of {}",
                      std::min<int64_t>(largest, std::max<int64_t>(tile, 1024)));
}

std::optional<Finding> find_tile_edge(const std::vector<int64_t>& indices, int64_t extent, const std::string& along) {
  for (int64_t tile = 1024; tile >= 4; tile /= 2) {
    std::set<int64_t> offsets;
    for (size_t i = 0; i < indices.size() && offsets.size() <= 2; ++i) offsets.insert(indices[i] % tile);
    const bool at_edges =
        std::ranges::all_of(offsets, [&](int64_t offset) { return offset == 0 || offset == tile - 1; });
    const bool hits_most_tiles = 2 * std::ssize(indices) > extent / tile * std::ssize(offsets);
    if (extent <= tile || !at_edges || !hits_most_tiles ||
        !is_no_accident(std::ssize(indices), std::ssize(offsets), tile))
      continue;
    const char* edge = offsets.size() == 2 ? "first and last" : *offsets.begin() == 0 ? "first" : "last";
    return place("tile_edge", kiln::format("they lie at the {} index of tiles of {} {}", edge, tile, along));
  }
  return std::nullopt;
}

std::optional<Finding> find_along(const Mismatch& mismatch, size_t axis) {
  const int64_t extent = mismatch.got.shape[axis];
  std::vector<bool> is_hit(extent);
  mismatch.for_each_wrong([&](int64_t at) { is_hit[at / mismatch.strides[axis] % extent] = true; });
  std::vector<int64_t> indices;
  for (int64_t index = 0; index < extent; ++index) {
    if (is_hit[index]) indices.push_back(index);
  }
  const auto hits = std::ssize(indices);
  // Neighbours in memory share their leading indices whatever the cause, so one slice must hold much of the damage.
  const bool fills_slices = 4 * mismatch.wrong >= hits * (mismatch.count / extent);
  if (hits == extent || !is_no_accident(mismatch.wrong, hits, extent)) return std::nullopt;

  const std::string name = mismatch.axis_name(axis);
  if (hits == 1 && axis == 0)
    return place("batch_entry", kiln::format("they lie only in entry {} of {}", indices[0], name));
  if (hits == extent - 1 && indices[0] == 1 && axis == 0 && fills_slices) {
    return place("batch_entry", kiln::format("only entry 0 of {} is right", name));
  }
  if (hits == 1 && (extent <= 4 || indices[0] != extent - 1)) {
    return place("component", kiln::format("they lie only at index {} of {}", indices[0], name));
  }
  if (indices[0] + hits == extent && fills_slices) {
    return place("tail", kiln::format("they lie in the last {} of {}, from index {}{}", hits, name, indices[0],
                                      left_over(mismatch, indices[0], extent)));
  }
  return find_tile_edge(indices, extent, "along " + name);
}

std::optional<Finding> find_in_memory(const Mismatch& mismatch) {
  const int64_t span = mismatch.last - mismatch.first + 1;
  const bool is_dense = static_cast<double>(mismatch.wrong) >= nearly_all * static_cast<double>(span);
  const int64_t slack = span / 16;
  if (is_dense && mismatch.count - 1 - mismatch.last <= slack && mismatch.first > slack) {
    return place("tail",
                 kiln::format("{} the last {}{}", span == 1 ? "it is" : "they lie in",
                              span == 1 ? "element" : kiln::format("{} elements, from {}", span, mismatch.first),
                              left_over(mismatch, mismatch.first, mismatch.count)));
  }
  if (is_dense && mismatch.first == 0 && mismatch.count - span > slack) {
    return place("head",
                 span == 1 ? "it is the first element" : kiln::format("they lie in the first {} elements", span));
  }
  if (2 * mismatch.wrong > mismatch.count) return std::nullopt;
  std::vector<int64_t> positions;
  mismatch.for_each_wrong([&](int64_t at) { positions.push_back(at); });
  return find_tile_edge(positions, mismatch.count, "in memory");
}

/// Whether every wrong element is within a few of an end of one of the last axes, and both ends or two axes have some.
std::optional<Finding> find_border(const Mismatch& mismatch, size_t first_axis) {
  constexpr int64_t widest = 8;
  const Shape& shape = mismatch.got.shape;
  int64_t width = 0;
  std::set<std::pair<size_t, bool>> sides;
  mismatch.for_each_wrong([&](int64_t at) {
    std::pair<int64_t, std::pair<size_t, bool>> nearest{INT64_MAX, {}};
    for (size_t axis = first_axis; axis < shape.size(); ++axis) {
      const int64_t index = at / mismatch.strides[axis] % shape[axis];
      nearest = std::min({nearest, {index, {axis, false}}, {shape[axis] - 1 - index, {axis, true}}});
    }
    width = std::max(width, nearest.first + 1);
    sides.insert(nearest.second);
  });
  int64_t inside = mismatch.count;
  std::vector<std::string> names;
  for (size_t axis = first_axis; axis < shape.size(); ++axis) {
    inside = inside / shape[axis] * std::max<int64_t>(shape[axis] - 2 * width, 0);
    names.push_back(mismatch.axis_name(axis));
  }
  const int64_t border = mismatch.count - inside;
  if (width > widest || sides.size() <= names.size() || 4 * mismatch.wrong < border || 4 * inside < mismatch.count ||
      !is_no_accident(mismatch.wrong, border, mismatch.count))
    return std::nullopt;
  return place("border",
               kiln::format("they lie only at the borders, within {} of an end of {}", width, join(names, " or ")));
}

}  // namespace

std::vector<Finding> find_places(const Mismatch& mismatch) {
  for (size_t axis = mismatch.axes.size(); axis-- > 0;) {
    if (const auto border = find_border(mismatch, axis)) return {*border};
  }
  std::vector<Finding> findings;
  const Shape& shape = mismatch.got.shape;
  const bool is_flat = std::ranges::count(shape, 1) + 1 >= std::ssize(shape);
  for (size_t axis = 0; axis < shape.size() && !is_flat && mismatch.wrong > 1; ++axis) {
    if (auto found = find_along(mismatch, axis)) findings.push_back(*found);
  }
  if (mismatch.count == 1) return findings;
  // A tail in memory is also within the last entry, and says more unless it is the whole of that.
  const auto in_memory = find_in_memory(mismatch);
  if (in_memory && findings.empty()) return {*in_memory};
  if (in_memory && in_memory->kind == "tail" && mismatch.first % mismatch.strides[0] > mismatch.strides[0] / 16)
    return {*in_memory};
  if (findings.empty() && static_cast<double>(mismatch.wrong) >= nearly_all * static_cast<double>(mismatch.count)) {
    return {place("everywhere", "they lie everywhere")};
  }
  return findings;
}

}  // namespace kiln
