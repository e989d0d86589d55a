#include "trace/operations/layout.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.hpp"

namespace kiln {
namespace {

int category_of(DType dtype) { return is_floating(dtype) ? 2 : dtype == DType::boolean ? 0 : 1; }

DType promote(DType a, DType b) {
  if (category_of(a) != category_of(b)) return category_of(a) > category_of(b) ? a : b;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  if (a == b) return a;
  return is_floating(a) ? DType::f32 : size_of(a) == 1 ? DType::i16 : DType::i64;
}

Shape with_extent_inferred(Shape shape, int64_t count) {
  const std::string asked = to_string(shape);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const int64_t rest = element_count(shape);
    *open = rest > 0 ? count / rest : -1;
  }
  require(std::ranges::all_of(shape, [](int64_t extent) { return extent >= 0; }) && element_count(shape) == count,
          "the shape {} does not suit {}", asked, count_of(count, "element"));
  return shape;
}

}  // namespace

size_t wrap_axis(int64_t axis, size_t rank) {
  const int64_t count = std::max<int64_t>(static_cast<int64_t>(rank), 1);
  require(axis >= -count && axis < count, "there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape shape = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& extent = shape[a.size() - b.size() + axis];
    require(extent == b[axis] || extent == 1 || b[axis] == 1, "the shapes {} and {} do not broadcast", to_string(a),
            to_string(b));
    if (extent == 1) extent = b[axis];
  }
  return shape;
}

Shape broadcast_shape(std::span<const Datum> operands) {
  Shape shape;
  for (const Datum& operand : operands) shape = broadcast_shapes(shape, operand.view.shape);
  return shape;
}

View broadcast_to(View view, const Shape& shape) {
  require(broadcast_shapes(view.shape, shape) == shape, "the shape {} does not broadcast to {}", to_string(view.shape),
          to_string(shape));
  while (view.shape.size() < shape.size()) view = with_axis_inserted(std::move(view), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.shape[axis] != shape[axis]) view.strides[axis] = 0;
  }
  view.shape = shape;
  return view;
}

View with_axis_inserted(View view, size_t axis) {
  const int64_t stride = axis < view.shape.size() ? view.shape[axis] * view.strides[axis] : 1;
  view.shape.insert(view.shape.begin() + static_cast<ptrdiff_t>(axis), 1);
  view.strides.insert(view.strides.begin() + static_cast<ptrdiff_t>(axis), stride);
  return view;
}

View without_axis(View view, size_t axis) {
  view.shape.erase(view.shape.begin() + static_cast<ptrdiff_t>(axis));
  view.strides.erase(view.strides.begin() + static_cast<ptrdiff_t>(axis));
  return view;
}

View with_axes_swapped(View view, int64_t first, int64_t second) {
  const size_t a = wrap_axis(first, view.shape.size());
  const size_t b = wrap_axis(second, view.shape.size());
  if (a == b) return view;
  std::swap(view.shape[a], view.shape[b]);
  std::swap(view.strides[a], view.strides[b]);
  return view;
}

View narrowed(View view, size_t axis, int64_t start, int64_t length) {
  require(axis < view.shape.size(), "the tensor has too few axes: its shape is {}", to_string(view.shape));
  require(start >= 0 && length >= 0 && length <= view.shape[axis] - start, "axis {} has {}, and {} are wanted from {}",
          axis, count_of(view.shape[axis], "entry", "entries"), length, start);
  view.offset += start * view.strides[axis];
  view.shape[axis] = length;
  return view;
}

std::optional<View> view_with_shape(const View& view, Shape shape) {
  const int64_t count = element_count(view.shape);
  View result{view.tensor, view.dtype, view.offset, with_extent_inferred(std::move(shape), count)};
  result.strides = dense_strides(result.shape);
  if (count <= 1) return result;
  // From the last axis on, each new axis takes its elements from a run of old axes that are evenly spaced.
  size_t old = view.shape.size();
  int64_t left = 1;
  int64_t stride = 1;
  for (size_t axis = result.shape.size(); axis-- > 0;) {
    while (left % result.shape[axis] != 0) {
      if (view.shape[--old] == 1) continue;
      if (left == 1) stride = view.strides[old];
      if (view.strides[old] != stride * left) return std::nullopt;
      left *= view.shape[old];
    }
    result.strides[axis] = stride;
    stride *= result.shape[axis];
    left /= result.shape[axis];
  }
  return result;
}

std::vector<size_t> axes_by_stride(const View& view) {
  std::vector<size_t> order(view.shape.size());
  std::iota(order.begin(), order.end(), 0);
  // An axis that is broadcast or has one entry says nothing about the order, so it keeps its place.
  std::vector<size_t> telling = order;
  std::erase_if(telling, [&](size_t axis) { return view.shape[axis] == 1 || view.strides[axis] == 0; });
  std::vector<size_t> sorted = telling;
  std::ranges::sort(sorted, {}, [&](size_t axis) { return std::pair{-view.strides[axis], axis}; });
  for (size_t i = 0; i < telling.size(); ++i) order[telling[i]] = sorted[i];
  return order;
}

View allocate_in_order(Recorder& recorder, DType dtype, const Shape& shape, const std::vector<size_t>& order) {
  Shape stored;
  for (const size_t axis : order) stored.push_back(shape[axis]);
  const View memory = recorder.allocate(dtype, stored);
  View view{memory.tensor, memory.dtype, 0, shape, memory.strides};
  for (size_t place = 0; place < order.size(); ++place) view.strides[order[place]] = memory.strides[place];
  return view;
}

View allocate_like(Recorder& recorder, DType dtype, const Shape& shape, std::span<const Datum> operands) {
  const auto like = std::ranges::find_if(operands, [&](const Datum& each) { return each.view.shape == shape; });
  if (like == operands.end()) return recorder.allocate(dtype, shape);
  return allocate_in_order(recorder, dtype, shape, axes_by_stride(like->view));
}

DType promoted_dtype(std::span<const Datum> operands) {
  std::array<std::optional<DType>, 3> by_rank;
  for (const Datum& operand : operands) {
    if (!operand) continue;
    std::optional<DType>& held = by_rank.at(operand.is_number() ? 2 : operand.tensor().shape.empty() ? 1 : 0);
    const DType number = operand.kind == Datum::Kind::real      ? DType::f32
                         : operand.kind == Datum::Kind::integer ? DType::i64
                                                                : DType::boolean;
    const DType own = operand.is_number() ? number : operand.view.dtype;
    held = promote(held.value_or(own), own);
  }
  std::optional<DType> result;
  for (const std::optional<DType>& each : by_rank) {
    if (each && (!result || category_of(*each) > category_of(*result))) result = each;
  }
  return result.value_or(DType::f32);
}

}  // namespace kiln
