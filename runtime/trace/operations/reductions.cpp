// Reductions, scans, and the normalisations and losses that are made of them.
#include <cmath>
#include <numeric>

#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

using Passes = std::vector<Pass>;

Pass mean_pass(std::string formula = "a") { return {'x', sum_reduction, std::move(formula), "x / n"}; }
/// `y` is the sum of the squared deviations from the mean `x`.
Passes deviation_passes(std::string finish) {
  return {mean_pass(), {'y', sum_reduction, "(a - x) * (a - x)", std::move(finish)}};
}
/// `y` is the sum of exp(a - x), where `x` is the largest element unless that is infinite.
Passes exponential_passes(std::string finish) {
  return {{'x', {max_reduction.combine, max_reduction.identity}, "a", "x - x == 0 ? x : C(0)"},
          {'y', sum_reduction, "exp(a - x)", std::move(finish)}};
}

/// A tensor and the axes to reduce it along, which are all of them if none are named. In formulas it is `a`.
class Reducer {
 public:
  Reducer(Recorder& recorder, View input, const Shape& axes)
      : recorder_(recorder),
        input_(std::move(input)),
        is_reduced_(input_.shape.size(), axes.empty()),
        kept_(input_.shape) {
    for (const int64_t axis : axes) {
      const size_t place = wrap_axis(axis, kept_.size());
      if (place == kept_.size()) continue;
      require(!is_reduced_[place], "axis {} is named twice", place);
      is_reduced_[place] = true;
    }
    for (size_t axis = 0; axis < kept_.size(); ++axis) kept_[axis] = is_reduced_[axis] ? 1 : kept_[axis];
  }

  /// A dtype among the options is that of the input.
  Reducer(const TensorCall& call, const Datum& axes)
      : Reducer(call.recorder, call.dtype ? dense_as(call.recorder, call.self(), *call.dtype) : call.self(),
                axes.integers()) {}

  /// A value for each row, with the reduced axes kept.
  [[nodiscard]] View reduce(DType dtype, const Passes& passes, std::string_view formula = "x",
                            const std::vector<Datum>& others = {}) const {
    return compute(recorder_.allocate(passes.back().is_index ? DType::i64 : dtype, kept_), dtype, passes, formula,
                   others);
  }
  /// A value for each element.
  [[nodiscard]] View map(const Passes& passes, std::string_view formula, const std::vector<Datum>& others = {}) const {
    return compute(recorder_.allocate(floating(), input_.shape), dtype(), passes, formula, others);
  }

  /// Where in each row the first of its extremes is.
  [[nodiscard]] View place_of(const Reduction& extreme) const {
    Shape row = input_.shape;
    for (size_t axis = 0; axis < row.size(); ++axis) row[axis] = is_reduced_[axis] ? row[axis] : 1;
    return reduce(dtype(), {{'x', extreme}, {'y', min_reduction, "a == x || a != a ? b_int : n_int", "", true}},
                  "y_int", {index_operand(row, dense_strides(row))});
  }

  [[nodiscard]] View finished(View result, const Datum& keeps_axes) const {
    for (size_t axis = kept_.size(); axis-- > 0;) {
      if (is_reduced_[axis] && !keeps_axes.flag()) result = without_axis(result, axis);
    }
    return result;
  }

  [[nodiscard]] DType dtype() const { return input_.dtype; }
  [[nodiscard]] DType floating() const {
    require(is_floating(dtype()), "it needs floats, and the tensor is {}", name_of(dtype()));
    return dtype();
  }

 private:
  [[nodiscard]] View compute(const View& out, DType dtype, const Passes& passes, std::string_view formula,
                             std::vector<Datum> others) const {
    for (Datum& other : others) other = other.is_tensor() ? broadcast_to(other.view, input_.shape) : other;
    others.insert(others.begin(), input_);
    reduce_into(recorder_, out, is_reduced_, passes, formula, others, dtype);
    return out;
  }

  Recorder& recorder_;
  View input_;
  std::vector<bool> is_reduced_;
  Shape kept_;
};

DType summed_dtype(const TensorCall& call) {
  return call.dtype.value_or(is_floating(call.self().dtype) ? call.self().dtype : DType::i64);
}

/// The row of an operation that takes a tensor, axes, and whether to keep them.
TensorOperation along_axes(std::string_view names,
                           const std::function<View(const Reducer&, const TensorCall&)>& reduce) {
  return {names, 3, [reduce](const TensorCall& call) {
            const Reducer reducer(call, call[1]);
            return reducer.finished(reduce(reducer, call), call[2]);
          }};
}

/// It takes a tensor, then axes unless a truth value comes first, then the correction, and whether to keep the axes.
Datum record_spread(const TensorCall& call, std::string_view formula, bool gives_mean) {
  const size_t next = call[1].kind == Datum::Kind::boolean ? 1 : 2;
  const Reducer reducer(call, next == 2 ? call[1] : Datum{});
  const View spread = reducer.finished(reducer.reduce(reducer.floating(), deviation_passes("y / (n > b ? n - b : 0)"),
                                                      formula, {call[next].value_or(1)}),
                                       call[next + 1]);
  if (!gives_mean) return spread;
  return Datum::list({spread, reducer.finished(reducer.reduce(reducer.dtype(), {mean_pass()}), call[next + 1])});
}

Datum vector_norm(const TensorCall& call) {
  const Reducer reducer(call, call[2]);
  const double order = call[1].value_or(2).number();
  const Pass pass = std::isinf(order) ? Pass{'x', order > 0 ? max_reduction : min_reduction, "fabs(a)"}
                    : order == 0      ? Pass{'x', sum_reduction, "a != 0"}
                    : order == 1      ? Pass{'x', sum_reduction, "fabs(a)"}
                    : order == 2      ? Pass{'x', sum_reduction, "a * a", "sqrt(x)"}
                                      : Pass{'x', sum_reduction, "pow(fabs(a), b)", "pow(x, 1 / b)"};
  return reducer.finished(reducer.reduce(reducer.floating(), {pass}, "x", {order}), call[3]);
}

View scan_along(const TensorCall& call, const Reduction& reduction, DType dtype) {
  const size_t rank = call.self().shape.size();
  const View in = with_axis_inserted(call.self(), rank);
  return without_axis(scanned(call.recorder, in, wrap_axis(call[1].integer(), rank), reduction, dtype), rank);
}

/// The running extremes, and where each was last met.
Datum scan_extremes(TensorCall call, const Reduction& extreme) {
  const View values = scan_along(call, extreme, call.self().dtype);
  const View places = call.recorder.allocate(DType::i64, values.shape);
  const Datum counter =
      values.shape.empty() ? Datum(0) : index_along(values.shape, wrap_axis(call[1].integer(), values.shape.size()));
  map_into(call.recorder, places, "a == b || a != a ? c_int : 0", {call.self(), values, counter}, values.dtype);
  call.arguments.items[0] = places;
  return Datum::list({values, scan_along(call, max_reduction, DType::i64)});
}

View normalise(const Reducer& reducer, const Datum& epsilon, const Datum& weight, const Datum& bias) {
  return reducer.map(deviation_passes("1 / sqrt(y / n + b)"), "(a - x) * y * c + d",
                     {epsilon.value_or(1e-5), weight.value_or(1), bias.value_or(0)});
}

Reducer over_last_axes(const TensorCall& call) {
  const Shape last = call[1].integers();
  const Shape& shape = call.self().shape;
  require(!last.empty() && last.size() <= shape.size() && std::equal(last.rbegin(), last.rend(), shape.rbegin()),
          "the shape {} does not end in {}", to_string(shape), to_string(last));
  Shape axes(last.size());
  std::iota(axes.begin(), axes.end(), -std::ssize(last));
  return {call.recorder, call.self(), axes};
}

Datum normalise_root_mean_square(const TensorCall& call) {
  const Reducer reducer = over_last_axes(call);
  const double epsilon = std::ldexp(1.0, -info_of(real_of(reducer.floating())).format.fraction_bits);
  return reducer.map({{'x', sum_reduction, "a * a", "1 / sqrt(x / n + b)"}}, "a * x * c",
                     {call[3].value_or(epsilon), call[2].value_or(1)});
}

/// A value for each channel, in this shape.
Datum for_channels(Recorder& recorder, const Datum& given, const Shape& shape) {
  return given ? reshaped(recorder, given.tensor(), shape) : given;
}

Datum normalise_groups(const TensorCall& call) {
  const Shape& shape = call.self().shape;
  const int64_t groups = call[1].integer();
  require(shape.size() >= 2 && groups > 0 && shape[1] % groups == 0, "the shape {} does not have {} groups",
          to_string(shape), groups);
  const Shape channels{groups, shape[1] / groups, 1};
  const Shape grouped{shape[0], groups, channels[1], element_count({shape.begin() + 2, shape.end()})};
  const Reducer reducer(call.recorder, reshaped(call.recorder, call.self(), grouped), {2, 3});
  return reshaped(call.recorder,
                  normalise(reducer, call[4], for_channels(call.recorder, call[2], channels),
                            for_channels(call.recorder, call[3], channels)),
                  shape);
}

/// batch_norm, and instance_norm, whose statistics leave out the first axis.
Datum normalise_channels(const TensorCall& call, bool spans_batch) {
  const View& input = call.self();
  require(input.shape.size() >= (spans_batch ? 2 : 3), "the shape {} has too few axes", to_string(input.shape));
  Shape channels(input.shape.size() - 1, 1);
  channels[0] = input.shape[1];
  const auto given = [&](size_t i) { return for_channels(call.recorder, call[i], channels); };
  if (!call[5].flag()) {
    return mapped(call.recorder, input.dtype, input.shape, "(a - b) / sqrt(c + d) * e + f",
                  {input, given(3), given(4), call[7], given(1).value_or(1), given(2).value_or(0)});
  }
  Shape axes(channels.size() - 1);
  std::iota(axes.begin(), axes.end(), 2);
  if (spans_batch) axes.push_back(0);
  const View result = normalise({call.recorder, input, axes}, call[7], given(1), given(2));
  if (!call[3]) return result;
  const Datum moments = call.run("var_mean", {input, Datum::list({axes.begin(), axes.end()})});
  for (const size_t i : {0, 1}) {
    call.run("lerp_", {call[4 - i], spans_batch ? moments[i] : call.run("mean", {moments[i], 0}), call[6]});
  }
  return result;
}

/// `how` is one of at::Reduction: none, mean or sum.
Datum reduce_loss(const TensorCall& call, const Datum& losses, const Datum& how) {
  const int64_t choice = how.integer_or(1);
  require(choice >= 0 && choice <= 2, "there is no reduction {}", choice);
  return choice == 0 ? losses : call.run(choice == 1 ? "mean" : "sum", {losses});
}

/// The row of a loss that is a formula in the input and the target, and then perhaps in a number after the reduction.
TensorOperation loss_row(std::string_view names, std::string_view formula, size_t most_arguments = 3) {
  return {names, most_arguments, [formula](const TensorCall& call) {
            return reduce_loss(
                call, mapped(call.recorder, formula, {call.self(), call[1].tensor(), call[3].value_or(1.0)}), call[2]);
          }};
}

/// It takes scores, targets, the classes' weights, the reduction, and the target to ignore.
Datum record_class_loss(const TensorCall& call, bool normalises) {
  if (is_floating(call[1].tensor().dtype) || call[5].value_or(0).number() != 0) {
    fail(Status::unsupported, {}, "Kiln takes only the indices of classes as targets, with no smoothing");
  }
  const int axis = call.self().shape.size() > 1 ? 1 : 0;
  const Datum counts = call.run("ne", {call[1], call[4].value_or(-100)});
  const Datum target = call.run("mul", {call[1], counts});
  const Datum weight =
      call[2] ? call.run("mul", {call.run("index", {call[2], Datum::list({target})}), counts}) : counts;
  const Datum score =
      call.run("squeeze", {call.run("gather", {call[0], axis, call.run("unsqueeze", {target, axis})}), axis});
  const View losses = mapped(call.recorder, call.self().dtype, call[1].view.shape, "c != 0 ? (a - b) * c : 0",
                             {normalises ? call.run("logsumexp", {call[0], axis}) : Datum(0), score, weight});
  if (call[3].integer_or(1) != 1) return reduce_loss(call, losses, call[3]);
  return call.run("div", {call.run("sum", {losses}), call.run("sum", {weight})});
}

}  // namespace

TensorOperations reduction_operations() {
  using enum TensorOperation::Form;
  using Call = const TensorCall&;
  using Axes = const Reducer&;
  return {
      along_axes("sum", [](Axes axes, Call call) { return axes.reduce(summed_dtype(call), {{'x', sum_reduction}}); }),
      along_axes("nansum",
                 [](Axes axes, Call call) {
                   return axes.reduce(summed_dtype(call), {{'x', sum_reduction, "a != a ? C(0) : a"}});
                 }),
      along_axes("prod",
                 [](Axes axes, Call call) { return axes.reduce(summed_dtype(call), {{'x', product_reduction}}); }),
      along_axes("mean", [](Axes axes, Call) { return axes.reduce(axes.floating(), {mean_pass()}); }),
      along_axes("amax", [](Axes axes, Call) { return axes.reduce(axes.dtype(), {{'x', max_reduction}}); }),
      along_axes("amin", [](Axes axes, Call) { return axes.reduce(axes.dtype(), {{'x', min_reduction}}); }),
      along_axes("argmax", [](Axes axes, Call) { return axes.place_of(max_reduction); }),
      along_axes("argmin", [](Axes axes, Call) { return axes.place_of(min_reduction); }),
      along_axes("any", [](Axes axes, Call) { return axes.reduce(DType::boolean, {{'x', sum_reduction}}); }),
      along_axes("all",
                 [](Axes axes, Call) { return axes.reduce(DType::boolean, {{'x', sum_reduction, "!a"}}, "!x"); }),
      along_axes("logsumexp",
                 [](Axes axes, Call) {
                   return axes.reduce(floating_dtype(axes.dtype()), exponential_passes(""), "log(y) + x");
                 }),
      {"count_nonzero", 2, [](Call call) { return call.run("sum", {call.run("ne", {call[0], 0}), call[1]}); }},
      {"var", 4, [](Call call) { return record_spread(call, "y", false); }},
      {"std", 4, [](Call call) { return record_spread(call, "sqrt(y)", false); }},
      {"var_mean", 4, [](Call call) { return record_spread(call, "y", true); }, pair},
      {"std_mean", 4, [](Call call) { return record_spread(call, "sqrt(y)", true); }, pair},
      {"norm linalg_vector_norm", 4, vector_norm},
      {"softmax", 2,
       [](Call call) { return Reducer(call, call[1].integer()).map(exponential_passes("1 / y"), "exp(a - x) * y"); }},
      {"log_softmax", 2,
       [](Call call) { return Reducer(call, call[1].integer()).map(exponential_passes("log(y)"), "a - x - y"); }},
      // A row with nothing but -inf gives zeros.
      {"_safe_softmax", 2,
       [](Call call) {
         return Reducer(call, call[1].integer()).map(exponential_passes("y == 0 ? y : 1 / y"), "exp(a - x) * y");
       }},
      {"cumsum", 2, [](Call call) { return scan_along(call, sum_reduction, summed_dtype(call)); }, in_place},
      {"cumprod", 2, [](Call call) { return scan_along(call, product_reduction, summed_dtype(call)); }, in_place},
      {"logcumsumexp", 2,
       [](Call call) {
         return scan_along(call, {"kiln::log_add_exp(u, v)", max_reduction.identity},
                           floating_dtype(call.self().dtype));
       }},
      {"cummax", 2, [](Call call) { return scan_extremes(call, max_reduction); }, pair},
      {"cummin", 2, [](Call call) { return scan_extremes(call, min_reduction); }, pair},
      {"layer_norm", 6, [](Call call) { return normalise(over_last_axes(call), call[4], call[2], call[3]); }},
      {"rms_norm", 4, normalise_root_mean_square},
      {"group_norm", 6, normalise_groups},
      {"batch_norm", 9, [](Call call) { return normalise_channels(call, true); }},
      {"instance_norm", 9, [](Call call) { return normalise_channels(call, false); }},
      loss_row("mse_loss", "(a - b) * (a - b)"),
      loss_row("l1_loss", "fabs(a - b)"),
      loss_row("smooth_l1_loss", "fabs(a - b) < c ? (a - b) * (a - b) / (2 * c) : fabs(a - b) - c / 2", 4),
      loss_row("huber_loss", "fabs(a - b) < c ? (a - b) * (a - b) / 2 : c * (fabs(a - b) - c / 2)", 4),
      {"cross_entropy_loss", 6, [](Call call) { return record_class_loss(call, true); }},
      {"nll_loss nll_loss_nd", 5, [](Call call) { return record_class_loss(call, false); }},
  };
}

}  // namespace kiln
