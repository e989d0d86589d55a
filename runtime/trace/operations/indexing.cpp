// Operations that read or write at places which a tensor gives. An index outside its axis is an error of the plan.
#include <utility>

#include "base/text.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

const View& as_indices(const Datum& given) {
  const DType dtype = given.tensor().dtype;
  if (dtype == DType::boolean)
    fail(Status::unsupported, {}, "a mask makes a shape depend on values; use where or masked_fill");
  require(!is_floating(dtype), "indices are integers, and these are {}", name_of(dtype));
  return given.view;
}

/// Elements of a tensor, each of which is so far from that of `base` at the same point.
struct Selection {
  View base;
  View offsets;
};

/// Adds to some offsets those of indices along an axis.
View offsets_along(Recorder& recorder, const View& view, size_t axis, const View& indices, bool wraps,
                   const Datum& before = 0) {
  const int64_t extent = view.shape[axis];
  require(extent > 0 || element_count(indices.shape) == 0, "axis {} is empty, so it has no index", axis);
  const View flag = recorder.error_flag(
      kiln::format("{}: an index is outside an axis of {}", recorder.purpose, count_of(extent, "entry", "entries")));
  return mapped(recorder, DType::i64, broadcast_shapes(indices.shape, before.view.shape),
                "a + kiln::checked_index(b, c, d, f_ptr) * e",
                {before, indices, wraps ? -extent : 0, extent, view.strides[axis], flag});
}

/// The indices broadcast together, and their axes replace the ones that they index, or come first if those are apart.
Selection select_by(Recorder& recorder, View view, const std::map<size_t, View>& indices, bool wraps) {
  Datum offsets = 0;
  for (const auto& [axis, index] : indices) offsets = offsets_along(recorder, view, axis, index, wraps, offsets);
  const size_t first = indices.begin()->first;
  const size_t place = indices.rbegin()->first - first + 1 == indices.size() ? first : 0;
  for (auto index = indices.rbegin(); index != indices.rend(); ++index) view = without_axis(view, index->first);
  View spread = offsets.view;
  for (size_t axis = place; axis < view.shape.size(); ++axis) spread = with_axis_inserted(spread, spread.shape.size());
  const Shape& extents = offsets.view.shape;
  view.shape.insert(view.shape.begin() + static_cast<ptrdiff_t>(place), extents.begin(), extents.end());
  view.strides.insert(view.strides.begin() + static_cast<ptrdiff_t>(place), extents.size(), 0);
  return {view, spread};
}

/// As `index_select` and `index_add` take an index.
Selection select_slices(Recorder& recorder, const View& view, const Datum& axis, const Datum& given) {
  const View& index = as_indices(given);
  require(index.shape.size() <= 1, "the index has more than one axis");
  return select_by(recorder, view, {{axis_of(view, axis), reshaped(recorder, index, {-1})}}, false);
}

/// The part of a view that an index of this shape reaches.
View trimmed_to(View view, const Shape& shape) {
  require(view.shape.size() == shape.size(), "the index {} needs as many axes as {}", to_string(shape),
          to_string(view.shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) view = narrowed(view, axis, 0, shape[axis]);
  return view;
}

/// As `gather` and `scatter` take one.
Selection select_elements(Recorder& recorder, const View& view, const Datum& given_axis, const Datum& given) {
  const View& index = as_indices(given);
  const size_t axis = axis_of(view, given_axis);
  View base = view;
  base.strides[axis] = 0;
  base.shape[axis] = INT64_MAX;
  base = trimmed_to(base, index.shape);
  // An index that was expanded is checked once.
  View distinct = index;
  for (size_t i = 0; i < index.shape.size(); ++i)
    distinct.shape[i] = index.strides[i] == 0 ? std::min<int64_t>(index.shape[i], 1) : index.shape[i];
  return {base, offsets_along(recorder, view, axis, distinct, false)};
}

View gathered(Recorder& recorder, const Selection& from) {
  return mapped(recorder, from.base.dtype, from.base.shape, "kiln::load(a_ptr[b_int])", {from.base, from.offsets});
}

/// Writes values to the selected elements of `to`, or with a reduction combines them with what is there.
void scatter_values(Recorder& recorder, const View& to, const std::function<Selection(const View&)>& select,
                    Datum values, const Reduction* reduction) {
  if (reduction != nullptr && size_of(to.dtype) < 4) {
    const View wide = dense_as(recorder, to, is_floating(to.dtype) ? DType::f32 : DType::i32);
    scatter_values(recorder, wide, select, values, reduction);
    return assign(recorder, to, wide);
  }
  if (values.is_tensor() && values.view.tensor == to.tensor) values = mapped(recorder, "a", {values});
  recorder.will_write(to);
  const auto [base, offsets] = select(to);
  const std::string statement =
      reduction == nullptr ? "kiln::store(out_ptr[b_int], a)"
      : reduction == &sum_reduction
          ? "kiln::atomic_add(out_ptr + b_int, a)"
          : kiln::format("kiln::atomic_combine(out_ptr + b_int, a, [](C u, C v) -> C {{ return {}; }})",
                         reduction->combine);
  scatter_into(recorder, base, statement, {values, offsets});
}

/// The first argument if the call is in place, and else a copy of it.
View updated_tensor(const TensorCall& call) {
  return call.out && is_same_view(*call.out, call.self()) ? call.self() : call.run("clone", {call[0]}).view;
}

const Reduction& reduction_named(const std::string& name) {
  if (name == "sum" || name == "add" || name == "mean") return sum_reduction;
  if (name == "prod" || name == "multiply") return product_reduction;
  require(name == "amax" || name == "max" || name == "amin" || name == "min", "there is no reduction '{}'",
          name.substr(0, 32));
  return name.ends_with("max") ? max_reduction : min_reduction;
}

/// It takes a tensor, an axis, an index and the values.
View scatter_elements(const TensorCall& call, const std::string& reduce, bool includes_self = true) {
  Recorder& recorder = call.recorder;
  const View to = updated_tensor(call);
  const auto select = [&](const View& view) { return select_elements(recorder, view, call[1], call[2]); };
  const Datum values = call[3].is_tensor() ? trimmed_to(call[3].view, call[2].tensor().shape) : call[3];
  const Reduction* reduction = reduce.empty() ? nullptr : &reduction_named(reduce);
  if (!includes_self)
    scatter_values(recorder, to, select, mapped(recorder, to.dtype, {}, reduction->identity, {}), nullptr);
  scatter_values(recorder, to, select, values, reduction);
  if (reduce != "mean") return to;
  const View counts = mapped(recorder, DType::i32, to.shape, "a", {int{includes_self}});
  scatter_values(recorder, counts, select, 1, &sum_reduction);
  map_into(recorder, to, is_floating(to.dtype) ? "b > 1 ? a / b : a" : "b > 1 ? kiln::floor_divide(a, b) : a",
           {to, counts}, to.dtype);
  return to;
}

View scatter_slices(const TensorCall& call, const Datum& values, const Reduction* reduction) {
  const View to = updated_tensor(call);
  scatter_values(
      call.recorder, to, [&](const View& view) { return select_slices(call.recorder, view, call[1], call[2]); }, values,
      reduction);
  return to;
}

/// Applies the indices that give a view. The tensors among them are left over, each with its axis in that view.
std::pair<View, std::map<size_t, View>> apply_indices(View view, const Datum& indices) {
  const auto takes_axis = [](const Datum& index) { return index && index.kind != Datum::Kind::text; };
  const size_t taken = std::ranges::count_if(indices.items, takes_axis);
  require(taken <= view.shape.size(), "there are too many indices for the shape {}", to_string(view.shape));
  size_t skipped = view.shape.size() - taken;
  size_t axis = 0;
  std::map<size_t, View> tensors;
  for (const Datum& index : indices.items) {
    if (!index) {
      view = with_axis_inserted(view, axis++);
    } else if (index.is_tensor()) {
      tensors.emplace(axis++, as_indices(index));
    } else if (index.kind == Datum::Kind::text) {
      axis += std::exchange(skipped, 0);
    } else if (index.kind == Datum::Kind::slice) {
      view = sliced(view, axis++, index[0], index[1], index[2]);
    } else {
      view = selected(view, axis, index.integer());
    }
  }
  return {view, tensors};
}

Datum read_indexed(const TensorCall& call) {
  const auto [view, tensors] = apply_indices(call.self(), call[1]);
  return tensors.empty() ? view : gathered(call.recorder, select_by(call.recorder, view, tensors, true));
}

Datum write_indexed(const TensorCall& call) {
  const View to = updated_tensor(call);
  Datum values = call[2];
  if (View mask = call[1][0].view;
      call[1].items.size() == 1 && mask.dtype == DType::boolean && element_count(values.view.shape) == 1) {
    while (mask.shape.size() < to.shape.size()) mask = with_axis_inserted(mask, mask.shape.size());
    map_into(call.recorder, to, call[3].flag() ? "b != 0 ? C(a + c) : a" : "b != 0 ? c : a", {to, mask, values},
             to.dtype);
    return to;
  }
  while (!values.view.shape.empty() && values.view.shape[0] == 1) values = without_axis(values.view, 0);
  const auto indexed = apply_indices(to, call[1]);
  const auto select = [&](const View& view) { return select_by(call.recorder, view, indexed.second, true); };
  if (indexed.second.empty()) assign(call.recorder, indexed.first, values);
  if (!indexed.second.empty())
    scatter_values(call.recorder, indexed.first, select, values, call[3].flag() ? &sum_reduction : nullptr);
  return to;
}

Datum take_along_axis(const TensorCall& call) {
  if (!call[2]) return call.run("take", {call[0], call.run("flatten", {call[1]})});
  const size_t axis = axis_of(call.self(), call[2]);
  require(call[1].tensor().shape.size() == call.self().shape.size(), "the tensor and the index need as many axes");
  Shape shape = broadcast_shapes(narrowed(call.self(), axis, 0, 1).shape, call[1].view.shape);
  const View index = broadcast_to(call[1].view, shape);
  shape[axis] = call.self().shape[axis];
  return call.run("gather", {broadcast_to(call.self(), shape), call[2], index});
}

Datum make_one_hot(const TensorCall& call) {
  const int64_t classes = call[1].integer_or(-1);
  if (classes < 0)
    fail(Status::unsupported, {}, "give the number of classes, since the shape may not depend on values");
  const View counter = index_operand({classes}, {1});
  View checked = offsets_along(call.recorder, counter, 0, as_indices(call[0]), false);
  checked = with_axis_inserted(checked, checked.shape.size());
  return mapped(call.recorder, DType::i64, broadcast_shapes(checked.shape, counter.shape), "a == b",
                {checked, counter});
}

/// Where each of the values would go in its row of `sorted`.
View places_in_sorted(Recorder& recorder, const View& sorted, const Datum& values, bool is_right, DType dtype) {
  require(!sorted.shape.empty(), "the sorted tensor has no axes");
  View rows = sorted;
  rows.shape.back() = 1;
  if (rows.shape.size() == 1) rows = without_axis(rows, 0);
  const View out = recorder.allocate(dtype, values.view.shape);
  map_into(recorder, out,
           kiln::format(
               "kiln::count_passing(c_int, [&](long long at) {{ return !(C(kiln::load(a_ptr[at * d_int])) {} b); }})",
               is_right ? ">" : ">="),
           {rows, values, sorted.shape.back(), sorted.strides.back()},
           promoted_dtype(std::vector<Datum>{sorted, values}));
  return out;
}

Datum search_sorted(const TensorCall& call, const Datum& sorted, const Datum& values) {
  const bool is_right = call[3].flag() || (call[4] && call[4].string() == "right");
  return places_in_sorted(call.recorder, sorted.tensor(), values, is_right, call[2].flag() ? DType::i32 : DType::i64);
}

Datum repeat_each(const TensorCall& call) {
  if (!call[1].is_number() && !call[3])
    fail(Status::unsupported, {}, "give output_size, since the shape may not depend on values");
  const View view = call[2] ? call.self() : reshaped(call.recorder, call.self(), {-1});
  const size_t axis = axis_of(view, call[2]);
  if (call[1].is_tensor()) {
    const View ends =
        scanned(call.recorder, broadcast_to(as_indices(call[1]), {view.shape[axis]}), 0, sum_reduction, DType::i64);
    const View indices =
        places_in_sorted(call.recorder, ends, index_operand({call[3].integer()}, {1}), true, DType::i64);
    return gathered(call.recorder, select_by(call.recorder, view, {{axis, indices}}, false));
  }
  View spread = with_axis_inserted(view, axis + 1);
  spread.shape[axis + 1] = call[1].integer();
  spread.strides[axis + 1] = 0;
  Shape shape = view.shape;
  shape[axis] = element_count({shape[axis], call[1].integer()});
  return reshaped(call.recorder, mapped(call.recorder, view.dtype, spread.shape, "a", {spread}), shape);
}

/// It takes the data, the reduction, lengths, indices, offsets, the axis, whether to skip checks, and the first value.
Datum reduce_segments(const TensorCall& call) {
  const View& data = call.self();
  if (call[3] || call[5].integer_or(0) != 0)
    fail(Status::unsupported, {}, "Kiln takes lengths or offsets, along axis 0");
  require(!data.shape.empty() && is_floating(data.dtype), "it needs floats with an axis");
  View bounds = as_indices(
      call[4] ? call[4] : call.run("constant_pad_nd", {call.run("cumsum", {call[2], 0}), Datum::list({1, 0})}));
  require(bounds.shape.size() == 1 && bounds.shape[0] > 0, "the offsets need one axis, and an entry");
  bounds = offsets_along(call.recorder, index_operand({data.shape[0] + 1}, {1}), 0, bounds, false);
  while (bounds.shape.size() < data.shape.size()) bounds = with_axis_inserted(bounds, 1);
  View starts = data;
  starts.shape[0] = bounds.shape[0] - 1;
  starts.strides[0] = 0;
  const Reduction& reduction = reduction_named(call[1].string());
  const std::string total =
      kiln::format("kiln::fold(C({}), a_ptr, b_int, c_int, d_int, [](C u, C v) -> C {{ return {}; }})",
                   call[7] ? "e" : reduction.identity, reduction.combine);
  const std::string_view divisor = call[1].bytes != "mean" ? ""
                                   : call[7]               ? " / (d_int > c_int ? d_int - c_int : 1)"
                                                           : " / (d_int - c_int)";
  return mapped(call.recorder, data.dtype, starts.shape, total + std::string(divisor),
                {starts, data.strides[0], narrowed(bounds, 0, 0, starts.shape[0]),
                 narrowed(bounds, 0, 1, starts.shape[0]), call[7].value_or(0)});
}

}  // namespace

TensorOperations indexing_operations() {
  using enum TensorOperation::Form;
  using Call = const TensorCall&;
  const auto look_up = [](Call call, const View& table, bool wraps) {
    return gathered(call.recorder, select_by(call.recorder, table, {{axis_of(table, 0), as_indices(call[1])}}, wraps));
  };
  return {
      {"index", 2, read_indexed},
      {"index_put", 4, write_indexed, in_place},
      {"index_select", 3,
       [](Call call) { return gathered(call.recorder, select_slices(call.recorder, call.self(), call[1], call[2])); }},
      {"index_copy index_fill", 4, [](Call call) { return scatter_slices(call, call[3], nullptr); }, in_place},
      {"index_add", 5,
       [](Call call) {
         return scatter_slices(call, call[4] ? call.run("mul", {call[3], call[4]}) : call[3], &sum_reduction);
       },
       in_place},
      {"gather", 4,
       [](Call call) {
         return gathered(call.recorder, select_elements(call.recorder, call.self(), call[1], call[2]));
       }},
      {"scatter", 5, [](Call call) { return scatter_elements(call, call[4].bytes); }, in_place},
      {"scatter_add", 4, [](Call call) { return scatter_elements(call, "sum"); }, in_place},
      {"scatter_reduce", 6,
       [](Call call) {
         return scatter_elements(call, call[4].string().empty() ? "?" : call[4].bytes, call[5].flag(true));
       },
       in_place},
      {"take", 2, [=](Call call) { return look_up(call, reshaped(call.recorder, call.self(), {-1}), true); }},
      {"take_along_dim", 3, take_along_axis},
      {"embedding", 5, [=](Call call) { return look_up(call, call.self(), false); }},
      {"one_hot", 2, make_one_hot},
      {"searchsorted", 5, [](Call call) { return search_sorted(call, call[0], call[1]); }},
      {"bucketize", 4, [](Call call) { return search_sorted(call, call[1], call[0]); }},
      {"repeat_interleave", 4, repeat_each},
      {"segment_reduce", 8, reduce_segments},
  };
}

}  // namespace kiln
