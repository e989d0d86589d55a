// Operations that give another view of a tensor, or else a copy.
#include "base/text.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

size_t axis_of(const View& view, const Datum& given, int64_t absent = 0) {
  require(!view.shape.empty(), "the tensor has no axes");
  return wrap_axis(given.integer_or(absent), view.shape.size());
}

View viewed(const View& view, const Shape& shape) {
  const std::optional<View> result = view_with_shape(view, shape);
  require(result.has_value(), "the shape {} with strides {} cannot be seen as {}; use reshape", to_string(view.shape),
          to_string(view.strides), to_string(shape));
  return *result;
}

View reshaped(Recorder& recorder, const View& view, const Shape& shape) {
  return viewed(view_with_shape(view, shape) ? view : dense_as(recorder, view, view.dtype), shape);
}

View reinterpreted(View view, DType dtype) {
  const int64_t from = size_of(view.dtype);
  const int64_t to = size_of(dtype);
  view.dtype = dtype;
  if (from == to) return view;
  require(!view.shape.empty() && view.strides.back() == 1, "the last axis must be contiguous");
  const auto convert = [&](int64_t& count) {
    require(count * from % to == 0, "the tensor does not divide into elements of {}", name_of(dtype));
    count = count * from / to;
  };
  convert(view.offset);
  convert(view.shape.back());
  std::for_each(view.strides.begin(), view.strides.end() - 1, convert);
  return view;
}

/// `shape` with the axes from `first` through `last` replaced by `extents`.
Shape spliced(Shape shape, size_t first, size_t last, const Shape& extents) {
  require(first <= last, "axis {} comes after axis {}", first, last);
  const auto start = shape.begin() + static_cast<ptrdiff_t>(first);
  shape.insert(shape.erase(start, shape.begin() + static_cast<ptrdiff_t>(last + 1)), extents.begin(), extents.end());
  return shape;
}

Datum flatten_axes(const TensorCall& call) {
  const View& view = call.self();
  if (view.shape.empty()) return with_axis_inserted(view, 0);
  const size_t first = axis_of(view, call[1]);
  const size_t last = axis_of(view, call[2], -1);
  const int64_t others = element_count(spliced(view.shape, first, last, {}));
  const int64_t merged = others > 0 ? -1 : element_count({&view.shape[first], &view.shape[last] + 1});
  return reshaped(call.recorder, view, spliced(view.shape, first, last, {merged}));
}

View permuted(const View& view, const Shape& axes) {
  View result{view.tensor, view.dtype, view.offset};
  std::vector<bool> is_taken(view.shape.size());
  require(axes.size() == view.shape.size(), "{} is no order of {} axes", to_string(axes), view.shape.size());
  for (const int64_t given : axes) {
    const size_t axis = wrap_axis(given, view.shape.size());
    require(!is_taken[axis], "axis {} is named twice", axis);
    is_taken[axis] = true;
    result.shape.push_back(view.shape[axis]);
    result.strides.push_back(view.strides[axis]);
  }
  return result;
}

Datum move_axis(const TensorCall& call) {
  View view = call.self();
  const auto to = static_cast<int64_t>(axis_of(view, call[2]));
  for (auto at = static_cast<int64_t>(axis_of(view, call[1])); at != to; at += at < to ? 1 : -1) {
    view = with_axes_swapped(view, at, at + (at < to ? 1 : -1));
  }
  return view;
}

Datum squeeze_axes(const TensorCall& call) {
  View view = call.self();
  std::vector<bool> is_named(std::max<size_t>(view.shape.size(), 1), !call[1]);
  for (const int64_t axis : call[1].integers()) is_named[wrap_axis(axis, view.shape.size())] = true;
  for (size_t axis = view.shape.size(); axis-- > 0;) {
    if (is_named[axis] && view.shape[axis] == 1) view = without_axis(view, axis);
  }
  return view;
}

View expanded(const View& view, Shape shape) {
  for (size_t back = 1; back <= std::min(shape.size(), view.shape.size()); ++back) {
    if (shape[shape.size() - back] == -1) shape[shape.size() - back] = view.shape[view.shape.size() - back];
  }
  require(std::ranges::all_of(shape, [](int64_t extent) { return extent >= 0; }), "{} is no shape", to_string(shape));
  return broadcast_to(view, shape);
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

View indexed(View view, const Datum& indices) {
  const auto takes_axis = [](const Datum& index) { return index && index.kind != Datum::Kind::text; };
  const size_t taken = std::ranges::count_if(indices.items, takes_axis);
  require(taken <= view.shape.size(), "there are too many indices for the shape {}", to_string(view.shape));
  size_t skipped = view.shape.size() - taken;
  size_t axis = 0;
  for (const Datum& index : indices.items) {
    if (index.is_tensor()) fail(Status::unsupported, {}, "Kiln cannot index with a tensor");
    if (!index) {
      view = with_axis_inserted(view, axis++);
    } else if (index.kind == Datum::Kind::text) {
      axis += std::exchange(skipped, 0);
    } else if (index.kind == Datum::Kind::slice) {
      view = sliced(view, axis++, index[0], index[1], index[2]);
    } else {
      view = selected(view, axis, index.integer());
    }
  }
  return view;
}

Datum diagonal_of(const TensorCall& call) {
  const View& view = call.self();
  const size_t rows = axis_of(view, call[2], 0);
  const size_t columns = axis_of(view, call[3], 1);
  require(rows != columns, "the two axes must differ");
  const int64_t offset = std::clamp(call[1].integer_or(0), -view.shape[rows], view.shape[columns]);
  const int64_t down = std::max<int64_t>(-offset, 0);
  const int64_t across = std::max<int64_t>(offset, 0);
  View result = without_axis(without_axis(view, std::max(rows, columns)), std::min(rows, columns));
  result.offset += down * view.strides[rows] + across * view.strides[columns];
  result.shape.push_back(std::min(view.shape[rows] - down, view.shape[columns] - across));
  result.strides.push_back(view.strides[rows] + view.strides[columns]);
  return result;
}

Datum with_strides(const TensorCall& call) {
  const View& self = call.self();
  View view{self.tensor, self.dtype, call[3].integer_or(self.offset), call[1].integers(), call[2].integers()};
  call.recorder.require_inside(view);
  return view;
}

Datum resize_tensor(const TensorCall& call) {
  const View& self = call.self();
  const Shape shape = call[1].integers();
  const int64_t room = call.recorder.bytes_in(self.tensor) / size_of(self.dtype) - self.offset;
  const View held{self.tensor, self.dtype, self.offset, {std::clamp<int64_t>(element_count(shape), 0, room)}, {1}};
  if (held.shape[0] == element_count(shape)) return viewed(held, shape);
  const View larger = call.recorder.allocate(self.dtype, shape);
  assign(call.recorder, {larger.tensor, self.dtype, 0, held.shape, {1}}, held);
  return larger;
}

/// `lengths` is a list, or the one length of all the parts but the last.
Datum split_along(const View& view, size_t axis, const Datum& lengths) {
  constexpr size_t most_parts = 1 << 16;
  const bool is_even = lengths.kind != Datum::Kind::list;
  std::vector<Datum> parts;
  int64_t start = 0;
  while (is_even ? start < view.shape[axis] || parts.empty() : parts.size() < lengths.items.size()) {
    const int64_t length =
        is_even ? std::min(lengths.integer(), view.shape[axis] - start) : lengths[parts.size()].integer();
    require(parts.size() < most_parts, "it would make more than {} parts", most_parts);
    parts.emplace_back(narrowed(view, axis, start, length));
    start += length;
  }
  require(start == view.shape[axis], "the parts add up to {}, and the axis has {}", start, view.shape[axis]);
  return Datum::list(std::move(parts));
}

Datum split_evenly(const TensorCall& call) {
  const size_t axis = axis_of(call.self(), call[2]);
  require(call[1].integer() > 0, "there must be at least one chunk");
  return split_along(call.self(), axis, (call.self().shape[axis] - 1) / call[1].integer() + 1);
}

Datum unbind_axis(const TensorCall& call) {
  const size_t axis = axis_of(call.self(), call[1]);
  Datum parts = call.self().shape[axis] > 0 ? split_along(call.self(), axis, 1) : Datum::list({});
  for (Datum& part : parts.items) part = without_axis(part.view, axis);
  return parts;
}

Datum concatenate(const TensorCall& call, bool adds_axis) {
  std::vector<View> parts;
  for (const Datum& item : call[0].items) {
    const View& part = item.tensor();
    if (adds_axis) parts.push_back(with_axis_inserted(part, wrap_axis(call[1].integer_or(0), part.shape.size() + 1)));
    // PyTorch passes over these, whatever the shape of the rest.
    if (!adds_axis && (part.shape != Shape{0} || call[0].items.size() == 1)) parts.push_back(part);
  }
  require(!parts.empty(), "it needs a list of tensors");
  const size_t axis = axis_of(parts[0], call[1]);
  Shape shape = parts[0].shape;
  shape[axis] = 0;
  for (const View& part : parts) {
    require(part.shape.size() == shape.size() && spliced(part.shape, axis, axis, {shape[axis]}) == shape,
            "the shapes {} and {} do not match", to_string(parts[0].shape), to_string(part.shape));
    shape[axis] += part.shape[axis];
  }
  const View result = call.recorder.allocate(promoted_dtype(call[0].items), shape);
  int64_t start = 0;
  for (const View& part : parts) {
    assign(call.recorder, narrowed(result, axis, start, part.shape[axis]), part);
    start += part.shape[axis];
  }
  return result;
}

Datum repeat_tensor(const TensorCall& call) {
  const Shape counts = call[1].integers();
  View view = call.self();
  require(counts.size() >= view.shape.size(), "it needs a count for each of {} axes", view.shape.size());
  while (view.shape.size() < counts.size()) view = with_axis_inserted(view, 0);
  Shape tiled;
  Shape shape;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    view = with_axis_inserted(view, 2 * axis);
    tiled.insert(tiled.end(), {counts[axis], view.shape[2 * axis + 1]});
    shape.push_back(element_count({counts[axis], tiled.back()}));
  }
  const View result = call.recorder.allocate(view.dtype, tiled);
  assign(call.recorder, result, view);
  return viewed(result, shape);
}

Datum flip_axes(const TensorCall& call) {
  View view = call.self();
  for (const int64_t given : call[1].integers()) {
    const size_t axis = axis_of(view, given);
    view.offset += std::max<int64_t>(view.shape[axis] - 1, 0) * view.strides[axis];
    view.strides[axis] *= -1;
  }
  const View result = allocate_like(call.recorder, view.dtype, view.shape, call.arguments.items);
  map_into(call.recorder, result, "a", {view}, view.dtype);
  return result;
}

Datum pad_with_constant(const TensorCall& call) {
  const Shape pads = call[1].integers();
  View view = call.self();
  require(pads.size() % 2 == 0 && pads.size() / 2 <= view.shape.size(), "{} is no padding of {}", to_string(pads),
          to_string(view.shape));
  Shape shape = view.shape;
  for (size_t i = 0; i < pads.size(); ++i)
    shape[shape.size() - 1 - i / 2] += std::clamp<int64_t>(pads[i], INT32_MIN, INT32_MAX);
  const View result = call.recorder.allocate(view.dtype, shape);
  View inside = result;
  for (size_t i = 0; i < pads.size(); ++i) {
    const size_t axis = shape.size() - 1 - i / 2;
    View& larger = pads[i] > 0 ? inside : view;
    const int64_t cut = std::abs(std::clamp<int64_t>(pads[i], INT32_MIN, INT32_MAX));
    larger = narrowed(larger, axis, i % 2 == 0 ? cut : 0, larger.shape[axis] - cut);
  }
  assign(call.recorder, result, call[2].value_or(0));
  assign(call.recorder, inside, view);
  return result;
}

}  // namespace

TensorOperations view_operations() {
  using enum TensorOperation::Form;
  using Call = const TensorCall&;
  const auto matrix_transpose = [](Call call) {
    require(call.self().shape.size() <= 2, "the tensor has more than 2 axes");
    return with_axes_swapped(call.self(), 0, -1);
  };
  const auto unflatten = [](Call call) {
    const size_t axis = axis_of(call.self(), call[1]);
    return viewed(call.self(), spliced(call.self().shape, axis, axis, call[2].integers()));
  };
  const auto narrow = [](Call call) {
    const size_t axis = axis_of(call.self(), call[1]);
    const int64_t start = call[2].integer();
    return narrowed(call.self(), axis, start < 0 ? start + call.self().shape[axis] : start, call[3].integer());
  };
  const auto put = [](Call call) {
    assign(call.recorder, indexed(call.self(), call[1]), call[2]);
    return call.self();
  };
  return {
      {"detach alias", 1, [](Call call) { return call.self(); }, view},
      {"view", 2,
       [](Call call) {
         return call.dtype ? reinterpreted(call.self(), *call.dtype) : viewed(call.self(), call[1].integers());
       }},
      {"view_as", 2, [](Call call) { return viewed(call.self(), call[1].tensor().shape); }},
      {"reshape", 2, [](Call call) { return reshaped(call.recorder, call.self(), call[1].integers()); }},
      {"reshape_as", 2, [](Call call) { return reshaped(call.recorder, call.self(), call[1].tensor().shape); }},
      {"flatten", 3, flatten_axes},
      {"unflatten", 3, unflatten},
      {"transpose swapaxes", 3,
       [](Call call) { return with_axes_swapped(call.self(), call[1].integer(), call[2].integer()); }, view},
      {"t", 1, matrix_transpose, view},
      {"mT mH adjoint", 1, [](Call call) { return transposed(call.self()); }},
      {"permute", 2, [](Call call) { return permuted(call.self(), call[1].integers()); }},
      {"movedim moveaxis", 3, move_axis},
      {"squeeze", 2, squeeze_axes, view},
      {"unsqueeze", 2,
       [](Call call) {
         return with_axis_inserted(call.self(), wrap_axis(call[1].integer(), call.self().shape.size() + 1));
       },
       view},
      {"expand broadcast_to", 2, [](Call call) { return expanded(call.self(), call[1].integers()); }},
      {"expand_as", 2, [](Call call) { return broadcast_to(call.self(), call[1].tensor().shape); }},
      {"slice", 5,
       [](Call call) { return sliced(call.self(), axis_of(call.self(), call[1]), call[2], call[3], call[4]); }},
      {"narrow", 4, narrow},
      {"select", 3, [](Call call) { return selected(call.self(), axis_of(call.self(), call[1]), call[2].integer()); }},
      {"index", 2, [](Call call) { return indexed(call.self(), call[1]); }},
      {"index_put", 3, put, method},
      {"diagonal", 4, diagonal_of},
      {"as_strided", 4, with_strides, view},
      {"resize", 2, resize_tensor, method},
      {"split split_with_sizes", 3,
       [](Call call) { return split_along(call.self(), axis_of(call.self(), call[2]), call[1]); }, list},
      {"chunk", 3, split_evenly, list},
      {"unbind", 2, unbind_axis, list},
      {"cat concat", 2, [](Call call) { return concatenate(call, false); }},
      {"stack", 2, [](Call call) { return concatenate(call, true); }},
      {"repeat", 2, repeat_tensor},
      {"flip", 2, flip_axes},
      {"constant_pad_nd", 3, pad_with_constant},
  };
}

}  // namespace kiln
