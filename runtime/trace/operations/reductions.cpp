// Reductions, scans, and the normalisations that are made of them.
#include <cmath>
#include <numeric>

#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

/// A tensor and the axes to reduce it along, which are all of them if none are named.
class Reducer {
 public:
  Reducer(Recorder& recorder, View input, const Shape& axes)
      : recorder_(recorder),
        input_(std::move(input)),
        is_reduced_(input_.shape.size(), axes.empty()),
        kept_(input_.shape) {
    for (const int64_t axis : axes) {
      if (const size_t place = wrap_axis(axis, kept_.size()); place < kept_.size()) is_reduced_[place] = true;
    }
    for (size_t axis = 0; axis < kept_.size(); ++axis) {
      if (is_reduced_[axis]) count_ *= static_cast<double>(std::exchange(kept_[axis], 1));
    }
  }

  /// A dtype among the options is that of the input.
  Reducer(const TensorCall& call, const Datum& axes)
      : Reducer(call.recorder, call.dtype ? dense_as(call.recorder, call.self(), *call.dtype) : call.self(),
                axes.integers()) {}

  /// These results keep the reduced axes. `other` is the formula's `b`, if it has one.
  [[nodiscard]] View reduce(const Reduction& reduction, DType dtype, std::string_view formula = "a",
                            const Datum& other = {}, std::string_view finish = "a", double last_operand = 0) const {
    const View out = recorder_.allocate(reduction.gives_place ? DType::i64 : dtype, kept_);
    std::vector<Datum> operands{input_};
    if (other) operands.push_back(other);
    reduce_into(recorder_, out, reduction, formula, operands, dtype, finish, last_operand);
    return out;
  }
  [[nodiscard]] View mean(DType dtype, std::string_view formula = "a") const {
    return reduce(Reduction::sum, dtype, formula, {}, "a / b", count_);
  }
  [[nodiscard]] View variance(DType dtype, const View& mean, double correction,
                              std::string_view finish = "a / b") const {
    return reduce(Reduction::sum, dtype, "(a - b) * (a - b)", mean, finish, std::max(count_ - correction, 0.0));
  }
  /// The largest element, or 0 where that is infinite, to subtract before `exp`.
  [[nodiscard]] View shift() const { return reduce(Reduction::largest, real(), "a", {}, "a - a == 0 ? a : C(0)"); }

  [[nodiscard]] View finished(View result, const Datum& keeps_axes) const {
    for (size_t axis = kept_.size(); axis-- > 0;) {
      if (is_reduced_[axis] && !keeps_axes.flag()) result = without_axis(result, axis);
    }
    return result;
  }

  /// A dense result of the input's shape and dtype, from a formula whose `a` is the input.
  [[nodiscard]] View map(std::string_view formula, std::vector<Datum> others) const {
    const View out = recorder_.allocate(floating(), input_.shape);
    others.insert(others.begin(), input_);
    map_into(recorder_, out, formula, others, out.dtype);
    return out;
  }

  [[nodiscard]] DType dtype() const { return input_.dtype; }
  [[nodiscard]] DType floating() const {
    require(is_floating(dtype()), "it needs floats, and the tensor is {}", name_of(dtype()));
    return dtype();
  }
  /// For intermediate results.
  [[nodiscard]] DType real() const { return real_of(floating()); }

 private:
  Recorder& recorder_;
  View input_;
  std::vector<bool> is_reduced_;
  Shape kept_;
  double count_ = 1;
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
Datum record_spread(const TensorCall& call, std::string_view finish, bool gives_mean) {
  const size_t next = call[1].kind == Datum::Kind::boolean ? 1 : 2;
  const Reducer reducer(call, next == 2 ? call[1] : Datum{});
  const View mean = reducer.mean(reducer.real());
  const View spread = reducer.variance(reducer.dtype(), mean, call[next].value_or(1).number(), finish);
  if (!gives_mean) return reducer.finished(spread, call[next + 1]);
  return Datum::list({reducer.finished(spread, call[next + 1]),
                      reducer.finished(dense_as(call.recorder, mean, reducer.dtype()), call[next + 1])});
}

Datum vector_norm(const TensorCall& call) {
  const Reducer reducer(call, call[2]);
  const double order = call[1].value_or(2).number();
  const DType dtype = reducer.floating();
  const View norm =
      std::isinf(order) ? reducer.reduce(order > 0 ? Reduction::largest : Reduction::smallest, dtype, "fabs(a)")
      : order == 0      ? reducer.reduce(Reduction::sum, dtype, "a != 0")
      : order == 2      ? reducer.reduce(Reduction::sum, dtype, "a * a", {}, "sqrt(a)")
                        : reducer.reduce(Reduction::sum, dtype, "pow(fabs(a), b)", order, "pow(a, 1 / b)", order);
  return reducer.finished(norm, call[3]);
}

Datum soft_maximum(const TensorCall& call, std::string_view formula) {
  const Reducer reducer(call, call[1].integer());
  if (element_count(call.self().shape) == 0) return reducer.map("a", {});
  const View shift = reducer.shift();
  return reducer.map(formula, {shift, reducer.reduce(Reduction::sum, reducer.real(), "exp(a - b)", shift)});
}

Datum scan_along(const TensorCall& call, std::string_view formula) {
  const View out = call.recorder.allocate(summed_dtype(call), call.self().shape);
  const size_t rank = out.shape.size();
  scan_into(call.recorder, with_axis_inserted(out, rank), with_axis_inserted(call.self(), rank),
            wrap_axis(call[1].integer(), rank), formula);
  return out;
}

constexpr std::string_view normalised = "(a - b) / sqrt(c + d) * e + f";

View normalise(const Reducer& reducer, double epsilon, const Datum& weight, const Datum& bias) {
  const View mean = reducer.mean(reducer.real());
  return reducer.map(normalised,
                     {mean, reducer.variance(reducer.real(), mean, 0), epsilon, weight.value_or(1), bias.value_or(0)});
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

/// A value for each channel, in this shape.
Datum for_channels(Recorder& recorder, const Datum& given, const Shape& shape) {
  return given ? *view_with_shape(dense_as(recorder, given.tensor(), given.view.dtype), shape) : given;
}

Datum normalise_groups(const TensorCall& call) {
  const View input = dense_as(call.recorder, call.self(), call.self().dtype);
  const int64_t groups = call[1].integer();
  require(input.shape.size() >= 2 && groups > 0 && input.shape[1] % groups == 0, "the shape {} does not have {} groups",
          to_string(input.shape), groups);
  const Shape channels{groups, input.shape[1] / groups, 1};
  const Reducer reducer(call.recorder, *view_with_shape(input, {input.shape[0], groups, channels[1], -1}), {2, 3});
  return *view_with_shape(
      normalise(reducer, call[4].value_or(1e-5).number(), for_channels(call.recorder, call[2], channels),
                for_channels(call.recorder, call[3], channels)),
      input.shape);
}

Datum normalise_batch(const TensorCall& call) {
  const View& input = call.self();
  require(input.shape.size() >= 2, "the shape {} has no channels", to_string(input.shape));
  Shape channels(input.shape.size() - 1, 1);
  channels[0] = input.shape[1];
  const auto given = [&](size_t i) { return for_channels(call.recorder, call[i], channels); };
  Shape axes(channels.size());
  std::iota(axes.begin(), axes.end(), 1);
  axes[0] = 0;
  const Reducer reducer(call.recorder, input, axes);
  if (!call[5].flag())
    return reducer.map(normalised, {given(3), given(4), call[7], given(1).value_or(1), given(2).value_or(0)});
  if (call[3]) fail(Status::unsupported, {}, "Kiln does not update running statistics");
  return normalise(reducer, call[7].number(), given(1), given(2));
}

}  // namespace

TensorOperations reduction_operations() {
  using enum TensorOperation::Form;
  using Call = const TensorCall&;
  using Axes = const Reducer&;
  const auto log_sum_exp = [](Axes axes, Call call) {
    const View shift = axes.shift();
    const View sum = axes.reduce(Reduction::sum, axes.real(), "exp(a - b)", shift);
    return dense_as(call.recorder, mapped(call.recorder, "log(a) + b", {sum, shift}), axes.dtype());
  };
  const auto root_mean_square = [](Call call) {
    const Reducer reducer = over_last_axes(call);
    const double epsilon = std::ldexp(1.0, -info_of(reducer.floating()).format.fraction_bits);
    return reducer.map("a / sqrt(b + c) * d",
                       {reducer.mean(reducer.real(), "a * a"), call[3].value_or(epsilon), call[2].value_or(1)});
  };
  return {
      along_axes("sum", [](Axes axes, Call call) { return axes.reduce(Reduction::sum, summed_dtype(call)); }),
      along_axes("prod", [](Axes axes, Call call) { return axes.reduce(Reduction::product, summed_dtype(call)); }),
      along_axes("mean", [](Axes axes, Call) { return axes.mean(axes.floating()); }),
      along_axes("amax", [](Axes axes, Call) { return axes.reduce(Reduction::largest, axes.dtype()); }),
      along_axes("amin", [](Axes axes, Call) { return axes.reduce(Reduction::smallest, axes.dtype()); }),
      along_axes("argmax", [](Axes axes, Call) { return axes.reduce(Reduction::place_of_largest, axes.dtype()); }),
      along_axes("argmin", [](Axes axes, Call) { return axes.reduce(Reduction::place_of_smallest, axes.dtype()); }),
      along_axes("any", [](Axes axes, Call) { return axes.reduce(Reduction::sum, DType::boolean); }),
      along_axes("all", [](Axes axes, Call) { return axes.reduce(Reduction::sum, DType::boolean, "!a", {}, "!a"); }),
      along_axes("logsumexp", log_sum_exp),
      {"var", 4, [](Call call) { return record_spread(call, "a / b", false); }},
      {"std", 4, [](Call call) { return record_spread(call, "sqrt(a / b)", false); }},
      {"var_mean", 4, [](Call call) { return record_spread(call, "a / b", true); }, pair},
      {"std_mean", 4, [](Call call) { return record_spread(call, "sqrt(a / b)", true); }, pair},
      {"norm linalg_vector_norm", 4, vector_norm},
      {"softmax", 2, [](Call call) { return soft_maximum(call, "exp(a - b) / c"); }},
      {"log_softmax", 2, [](Call call) { return soft_maximum(call, "a - b - log(c)"); }},
      {"cumsum", 2, [](Call call) { return scan_along(call, "a + b"); }, in_place},
      {"cumprod", 2, [](Call call) { return scan_along(call, "a * b"); }, in_place},
      {"layer_norm", 6,
       [](Call call) { return normalise(over_last_axes(call), call[4].value_or(1e-5).number(), call[2], call[3]); }},
      {"rms_norm", 4, root_mean_square},
      {"group_norm", 6, normalise_groups},
      {"batch_norm", 9, normalise_batch},
  };
}

}  // namespace kiln
