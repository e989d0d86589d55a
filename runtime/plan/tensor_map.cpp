#include "plan/tensor_map.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

void require_one_of(std::string_view key, int64_t value, const Shape& choices) {
  if (std::ranges::count(choices, value) > 0) return;
  reject({}, "a tensor map's '{}' is {}, and must be one of {} bytes", key, value, to_string(choices));
}

void require_each_up_to(std::string_view what, const Shape& values, int64_t most) {
  for (const int64_t value : values) {
    if (value < 1 || value > most)
      reject({}, "a tensor map's {} must be from 1 to {}, and one is {}", what, most, value);
  }
}

}  // namespace

TensorMap map_of(const View& view, TensorMap map) {
  const size_t rank = view.shape.size();
  if (map.element_strides.empty()) map.element_strides.assign(rank, 1);
  if (map.box.size() != rank || map.element_strides.size() != rank) {
    reject({}, "the tensor has {}, so 'box' and any 'element_strides' need as many values",
           count_of(std::ssize(view.shape), "axis", "axes"));
  }
  std::vector<size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](size_t axis) { return std::pair{view.strides[axis], rank - axis}; });
  const auto in_order = [&](const Shape& values) {
    Shape ordered;
    for (const size_t axis : axes) ordered.push_back(values[axis]);
    return ordered;
  };
  map.dtype = view.dtype;
  map.extents = in_order(view.shape);
  map.strides = in_order(view.strides);
  map.box = in_order(map.box);
  map.element_strides = in_order(map.element_strides);
  return map;
}

void check_tensor_map(const TensorMap& map, int64_t offset) {
  const int64_t rank = std::ssize(map.extents);
  const int64_t least_rank = map.interleave == 0 ? 1 : 3;
  if (rank < least_rank || rank > 5) reject({}, "a tensor map has {} to 5 axes, and this has {}", least_rank, rank);
  require_one_of("swizzle", map.swizzle, {0, 32, 64, 128});
  require_one_of("interleave", map.interleave, {0, 16, 32});
  require_one_of("l2_promotion", map.l2_promotion, {0, 64, 128, 256});
  require_each_up_to("extents", map.extents, int64_t{1} << 32);
  require_each_up_to("box extents", map.box, 256);
  require_each_up_to("element strides", map.element_strides, 8);
  if (map.interleave == 32 && map.swizzle != 32) reject({}, "a tensor map with an interleave of 32 needs that swizzle");
  if (map.nan_fill && !(is_floating(map.dtype) && size_of(map.dtype) > 1)) {
    reject({}, "a tensor map of {} cannot fill with NaN", name_of(map.dtype));
  }

  const int64_t element = size_of(map.dtype);
  const int64_t alignment = std::max<int64_t>(map.interleave, 16);
  if (offset % alignment != 0) reject({}, "a tensor map starts at byte {}, not a multiple of {}", offset, alignment);
  if (map.strides[0] != 1)
    reject({}, "a tensor map needs a contiguous axis, and the least stride is {}", map.strides[0]);
  for (int64_t axis = 1; axis < rank; ++axis) {
    const int64_t bytes = map.strides[axis] * element;
    if (bytes % alignment == 0 && bytes >= 0 && bytes < int64_t{1} << 40) continue;
    reject({},
           "a tensor map's strides are multiples of {} bytes below 2^40, and one is {}; pad the rows with 'strides'",
           alignment, bytes);
  }
  if (map.interleave != 0) return;
  const int64_t row = map.box[0] * element;
  if (row % 16 != 0) reject({}, "a row of the box has {} bytes, and must be a multiple of 16", row);
  if (map.swizzle != 0 && row > map.swizzle) {
    reject({}, "a row of the box has {} bytes, which is more than the swizzle of {}", row, map.swizzle);
  }
}

}  // namespace kiln
