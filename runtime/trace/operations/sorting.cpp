// Sorting, and the order statistics that come from it. Equal values keep their order.
#include "os/embedded.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

struct Sorted {
  View values;
  View places;
};

/// The entries from `first` of the tensor's order along an axis; all of them if `count` is unset.
Sorted sort_along(Recorder& recorder, View view, int64_t given_axis, bool descending, int64_t first = 0,
                  std::optional<int64_t> count = {}) {
  const bool has_axes = !view.shape.empty();
  const auto axis = static_cast<int64_t>(wrap_axis(given_axis, view.shape.size()));
  view = dense_as(recorder, with_axes_swapped(has_axes ? view : with_axis_inserted(view, 0), axis, -1), view.dtype);
  const int64_t length = view.shape.back();
  const std::string name = kiln::format("merge_runs<{}>", cuda_name(view.dtype));
  const Location where{embedded_path("kernel_sources/tensor_operations/sort.cu")};
  const KernelSource source{name, name, where, {{Fragment::Kind::file, "sort.cu", where}}};

  Sorted sorted{view};
  // Runs of one element need no search, so the first pass can merge more of them.
  for (int64_t run = 1, merged = 32; run == 1 || run < length; run = merged, merged *= 4) {
    const Sorted next{recorder.allocate(view.dtype, view.shape), recorder.allocate(DType::i64, view.shape)};
    recorder.will_write(next.values);
    recorder.will_write(next.places);
    launch_over(recorder, source, element_count(view.shape),
                {argument_of_words({element_count(view.shape), length, run, merged, descending}),
                 {"values", sorted.values},
                 run == 1 ? Argument{"places"} : Argument{"places", sorted.places},
                 {"new_values", next.values},
                 {"new_places", next.places}});
    sorted = next;
  }
  for (View* part : {&sorted.values, &sorted.places}) {
    *part = narrowed(with_axes_swapped(*part, axis, -1), axis, first, count.value_or(length));
    *part = dense_as(recorder, has_axes ? *part : without_axis(*part, 0), part->dtype);
  }
  return sorted;
}

Datum pair_of(const Sorted& sorted) { return Datum::list({sorted.values, sorted.places}); }

/// It takes the axis and the direction, perhaps after whether to be stable.
Sorted record_sort(const TensorCall& call) {
  const size_t next = call[1].kind == Datum::Kind::boolean || (!call[1] && call[3]) ? 2 : 1;
  return sort_along(call.recorder, call.self(), call[next].integer_or(-1), call[next + 1].flag());
}

Datum kth_smallest(const TensorCall& call, int64_t k, const Datum& given_axis, bool keeps_axis) {
  const size_t axis = axis_of(call.self(), given_axis, -1);
  const Sorted kth = sort_along(call.recorder, call.self(), static_cast<int64_t>(axis), false, k - 1, 1);
  return pair_of(keeps_axis ? kth : Sorted{without_axis(kth.values, axis), without_axis(kth.places, axis)});
}

/// The lower of the two middle values, or NaN if the row has one.
Datum median_along(const TensorCall& call) {
  const size_t axis = axis_of(call.self(), call[1]);
  const int64_t length = call.self().shape[axis];
  const Sorted all = sort_along(call.recorder, call.self(), static_cast<int64_t>(axis), false);
  const auto entry = [&](const View& part, int64_t index) {
    return call[2].flag() ? narrowed(part, axis, index, 1) : selected(part, axis, index);
  };
  const Datum has_nan = call.run("isnan", {entry(all.values, length - 1)});
  const auto choose = [&](const View& part) {
    return call.run("where", {has_nan, entry(part, length - 1), entry(part, (length - 1) / 2)});
  };
  return Datum::list({choose(all.values), choose(all.places)});
}

}  // namespace

TensorOperations sorting_operations() {
  using enum TensorOperation::Form;
  using Call = const TensorCall&;
  return {
      {"sort", 4, [](Call call) { return pair_of(record_sort(call)); }, pair},
      {"argsort", 4, [](Call call) { return record_sort(call).places; }},
      {"topk", 5,
       [](Call call) {
         return pair_of(
             sort_along(call.recorder, call.self(), call[2].integer_or(-1), call[3].flag(true), 0, call[1].integer()));
       },
       pair},
      {"kthvalue", 4, [](Call call) { return kth_smallest(call, call[1].integer(), call[2], call[3].flag()); }, pair},
      {"median", 3, median_along, declared},
  };
}

}  // namespace kiln
