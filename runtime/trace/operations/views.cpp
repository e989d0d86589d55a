// Operations that give another view of a tensor.
#include "base/text.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

View viewed(const View& view, const Shape& shape) {
  const std::optional<View> result = view_with_shape(view, shape);
  require(result.has_value(), "the shape {} with strides {} cannot be seen as {}; use reshape", to_string(view.shape),
          to_string(view.strides), to_string(shape));
  return *result;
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
      {"diagonal", 4, diagonal_of},
      {"as_strided", 4, with_strides, view},
      {"resize", 2, resize_tensor, method},
      {"split split_with_sizes", 3,
       [](Call call) { return split_along(call.self(), axis_of(call.self(), call[2]), call[1]); }, list},
      {"chunk", 3, split_evenly, list},
      {"unbind", 2, unbind_axis, list},
  };
}

}  // namespace kiln
