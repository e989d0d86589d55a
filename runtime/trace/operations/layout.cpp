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

size_t axis_of(const View& view, const Datum& given, int64_t absent) {
  require(!view.shape.empty(), "the tensor has no axes");
  return wrap_axis(given.integer_or(absent), view.shape.size());
}

View sliced(const View& view, size_t axis, const Datum& start, const Datum& stop, const Datum& step) {
  const int64_t extent = view.shape.at(axis);
  const auto place = [&](int64_t given) { return std::clamp<int64_t>(given < 0 ? given + extent : given, 0, extent); };
  const int64_t first = place(start.integer_or(0));
  View result = narrowed(view, axis, first, std::max<int64_t>(place(stop.integer_or(extent)) - first, 0));
  require(step.integer_or(1) > 0, "a slice's step must be positive");
  const int64_t every = std::min(step.integer_or(1), extent + 1);
  result.shape[axis] = (result.shape[axis] + every - 1) / every;
  result.strides[axis] *= every;
  return result;
}

View selected(const View& view, size_t axis, int64_t index) {
  return without_axis(narrowed(view, axis, index < 0 ? index + view.shape.at(axis) : index, 1), axis);
}

Shape spliced(Shape shape, size_t first, size_t last, const Shape& extents) {
  require(first <= last, "axis {} comes after axis {}", first, last);
  const auto start = shape.begin() + static_cast<ptrdiff_t>(first);
  shape.insert(shape.erase(start, shape.begin() + static_cast<ptrdiff_t>(last + 1)), extents.begin(), extents.end());
  return shape;
}

View reversed(View view, size_t axis) {
  view.offset += std::max<int64_t>(view.shape.at(axis) - 1, 0) * view.strides[axis];
  view.strides[axis] *= -1;
  return view;
}

bool is_same_view(const View& a, const View& b) {
  return a.tensor == b.tensor && a.dtype == b.dtype && a.offset == b.offset && a.shape == b.shape &&
         a.strides == b.strides;
}

bool may_overlap(const View& a, const View& b) {
  if (a.tensor != b.tensor || a.dtype != b.dtype) return a.tensor == b.tensor;
  // Two slices are apart if their offsets are, once the multiples of some period are taken out.
  const auto are_apart = [&](int64_t period) {
    if (period <= 0) return false;
    const auto stretch_of = [&](const View& view) {
      std::pair<int64_t, int64_t> stretch{view.offset, 0};
      for (size_t axis = 0; axis < view.shape.size(); ++axis) {
        const int64_t reach = view.strides[axis] % period == 0 ? 0 : (view.shape[axis] - 1) * view.strides[axis];
        stretch = {stretch.first + std::min<int64_t>(reach, 0), stretch.second + std::abs(reach)};
      }
      return stretch;
    };
    const auto [a_start, a_length] = stretch_of(a);
    const auto [b_start, b_length] = stretch_of(b);
    const int64_t gap = ((b_start - a_start) % period + period) % period;
    return gap > a_length && gap + b_length < period;
  };
  return !are_apart(int64_t{1} << 60) && std::ranges::none_of(a.strides, are_apart);
}

std::vector<View> with_axes_merged(const std::vector<View>& views, const std::vector<size_t>& axes) {
  std::vector<View> merged;
  merged.reserve(views.size());
  for (const View& view : views) merged.push_back({view.tensor, view.dtype, view.offset});
  for (const size_t axis : axes) {
    const int64_t extent = views[0].shape[axis];
    if (extent == 1) continue;
    bool continues = !merged[0].shape.empty();
    for (size_t i = 0; i < views.size() && continues; ++i)
      continues = merged[i].strides.back() == views[i].strides[axis] * extent;
    for (size_t i = 0; i < views.size(); ++i) {
      if (!continues) merged[i].shape.push_back(1), merged[i].strides.push_back(0);
      merged[i].shape.back() *= extent;
      merged[i].strides.back() = views[i].strides[axis];
    }
  }
  return merged;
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
