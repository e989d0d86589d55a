// Operations that copy elements into another arrangement.
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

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
  return reshaped(call.recorder, result, shape);
}

Datum tile_tensor(const TensorCall& call) {
  Shape counts = call[1].integers();
  while (counts.size() < call.self().shape.size()) counts.insert(counts.begin(), 1);
  return call.run("repeat", {call[0], Datum::list({counts.begin(), counts.end()})});
}

Datum flip_axes(const TensorCall& call) {
  View view = call.self();
  for (const int64_t axis : call[1].integers()) view = reversed(view, axis_of(view, axis));
  const View result = allocate_like(call.recorder, view.dtype, view.shape, call.arguments.items);
  map_into(call.recorder, result, "a", {view}, view.dtype);
  return result;
}

/// A copy with this extent along an axis. `source` gives the index that each entry comes from. It is a formula in
/// `b_int`, which is the entry's own index less `shift`, and `c_int`, the old extent.
View rearranged(Recorder& recorder, const View& view, size_t axis, int64_t extent, std::string_view source,
                int64_t shift) {
  View base = view;
  base.shape[axis] = extent;
  base.strides[axis] = 0;
  View counter = index_along(base.shape, axis);
  counter.offset = -shift;
  return mapped(recorder, view.dtype, base.shape, kiln::format("kiln::load(a_ptr[({}) * d_int])", source),
                {base, counter, view.shape[axis], view.strides[axis]});
}

constexpr std::string_view wrapped_index = "kiln::floor_remainder(b_int, c_int)";

Datum roll_axes(const TensorCall& call) {
  const Shape shifts = call[1].integers();
  const bool is_flat = call[2].integers().empty();
  const Shape axes = is_flat ? Shape{0} : call[2].integers();
  require(shifts.size() == axes.size(), "{} shifts do not suit {} axes", shifts.size(), axes.size());
  View view = is_flat ? reshaped(call.recorder, call.self(), {-1}) : call.self();
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = axis_of(view, axes[i]);
    view = rearranged(call.recorder, view, axis, view.shape[axis], wrapped_index,
                      shifts[i] % std::max<int64_t>(view.shape[axis], 1));
  }
  return reshaped(call.recorder, view, call.self().shape);
}

/// What is added before and after an axis; it may be negative.
struct Padding {
  size_t axis;
  int64_t before, after;
};

std::vector<Padding> read_padding(const TensorCall& call) {
  const Shape pads = call[1].integers();
  const Shape& shape = call.self().shape;
  const auto is_modest = [](int64_t pad) { return pad > INT32_MIN && pad < INT32_MAX; };
  require(pads.size() % 2 == 0 && pads.size() / 2 <= std::min<size_t>(shape.size(), 8) &&
              std::ranges::all_of(pads, is_modest),
          "{} is no padding of {}", to_string(pads), to_string(shape));
  std::vector<Padding> all;
  for (size_t i = 0; i < pads.size(); i += 2) {
    if (pads[i] != 0 || pads[i + 1] != 0) all.push_back({shape.size() - 1 - i / 2, pads[i], pads[i + 1]});
  }
  return all;
}

Datum pad_with_constant(const TensorCall& call, const Datum& value) {
  const std::vector<Padding> paddings = read_padding(call);
  View base = call.self();
  if (paddings.empty()) return mapped(call.recorder, base.dtype, base.shape, "a", {base});
  for (const auto& [axis, before, after] : paddings) base.shape[axis] += before + after;
  std::vector<Datum> operands{base, 0, value.value_or(0)};
  std::string is_inside = "true";
  for (const auto& [axis, before, after] : paddings) {
    View index = index_along(base.shape, axis);
    index.offset = -before;
    operands[1].bits -= before * base.strides[axis];
    const auto letter = static_cast<char>('a' + operands.size());
    is_inside += kiln::format(" && {0}_int >= 0 && {0}_int < {1}_int", letter, static_cast<char>(letter + 1));
    operands.insert(operands.end(), {index, call.self().shape[axis]});
  }
  return mapped(call.recorder, base.dtype, base.shape, is_inside + " ? kiln::load(a_ptr[b_int]) : c", operands);
}

Datum pad_tensor(const TensorCall& call) {
  const std::string mode = call[2] ? call[2].string() : "constant";
  if (mode == "constant") return pad_with_constant(call, call[3]);
  require(mode == "reflect" || mode == "replicate" || mode == "circular", "there is no mode '{}'", mode.substr(0, 32));
  const std::string_view source = mode == "circular" ? wrapped_index
                                  : mode == "reflect"
                                      ? "b_int < 0 ? -b_int : b_int < c_int ? b_int : 2 * c_int - 2 - b_int"
                                      : "b_int < 0 ? 0 : b_int < c_int ? b_int : c_int - 1";
  View view = call.run("clone", {call[0]}).view;
  for (const auto& [axis, before, after] : read_padding(call)) {
    const int64_t extent = view.shape[axis];
    require(extent > (mode == "reflect" ? std::max(before, after) : 0), "axis {} is too short for that padding", axis);
    view = rearranged(call.recorder, view, axis, extent + before + after, source, before);
  }
  return view;
}

Datum take_differences(const TensorCall& call) {
  Datum result = call.self();
  const size_t axis = axis_of(call.self(), call[2], -1);
  for (int64_t order = call[1].integer_or(1); order > 0 && result.view.shape[axis] > 0; --order) {
    const int64_t count = result.view.shape[axis] - 1;
    result =
        mapped(call.recorder, "a - b", {narrowed(result.view, axis, 1, count), narrowed(result.view, axis, 0, count)});
  }
  return result;
}

Datum make_grids(const TensorCall& call) {
  Shape shape;
  for (const Datum& item : call[0].items) shape.push_back(element_count(item.tensor().shape));
  std::vector<Datum> grids;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    View grid = reshaped(call.recorder, call[0][axis].view, {-1});
    while (grid.shape.size() < shape.size() - axis) grid = with_axis_inserted(grid, 1);
    grid = broadcast_to(grid, shape);
    grids.emplace_back(call[1].bytes == "xy" && shape.size() > 1 ? with_axes_swapped(grid, 0, 1) : grid);
  }
  return Datum::list(std::move(grids));
}

}  // namespace

TensorOperations copy_operations() {
  using Call = const TensorCall&;
  return {
      {"cat concat concatenate", 2, [](Call call) { return concatenate(call, false); }},
      {"stack", 2, [](Call call) { return concatenate(call, true); }},
      {"repeat", 2, repeat_tensor},
      {"tile", 2, tile_tensor},
      {"flip", 2, flip_axes},
      {"roll", 3, roll_axes},
      {"constant_pad_nd", 3, [](Call call) { return pad_with_constant(call, call[2]); }},
      {"pad", 4, pad_tensor},
      {"diff", 3, take_differences},
      {"meshgrid", 2, make_grids, TensorOperation::Form::list},
  };
}

}  // namespace kiln
