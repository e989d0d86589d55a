// Operations that compute each element from the same elements of their operands.
#include "tensor/element.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

/// How the result's dtype follows from the operands' promoted one.
enum class Yields { same, floating, truth };

struct Pointwise {
  std::string_view names;
  size_t operands;
  Yields yields;
  std::string_view formula;
  std::vector<double> defaults;  ///< of the parameters after the operands, which take no part in promotion
};

Datum record_pointwise(const TensorCall& call, const Pointwise& row) {
  std::vector<Datum> operands = call.arguments.items;
  operands.resize(row.operands);
  const DType promoted = promoted_dtype(operands);
  const DType dtype = row.yields == Yields::floating ? floating_dtype(promoted) : promoted;
  const DType stored = row.yields == Yields::truth ? DType::boolean : dtype;
  for (const double absent : row.defaults) operands.push_back(call[operands.size()].value_or(absent));
  const Shape shape = broadcast_shape(operands);
  const bool writes_out =
      call.out && call.out->shape == shape && (is_floating(call.out->dtype) || !is_floating(stored));
  const View out = writes_out ? *call.out : allocate_like(call.recorder, stored, shape, operands);
  map_into(call.recorder, out, row.formula, operands, dtype);
  return out;
}

// NaN passes through each of these.
constexpr std::string_view at_least = "a != a || a > b ? a : b";
constexpr std::string_view at_most = "a != a || a < b ? a : b";
constexpr std::string_view clamped = "a != a ? a : (a < b ? b : a) < c ? (a < b ? b : a) : c";

std::vector<Pointwise> arithmetic_rows() {
  using enum Yields;
  // clang-format off
  return {
      {"add", 2, same, "a + c * b", {1}},
      {"sub subtract", 2, same, "a - c * b", {1}},
      {"rsub", 2, same, "b - c * a", {1}},
      {"mul multiply", 2, same, "a * b"},
      {"true_divide", 2, floating, "a / b"},
      {"floor_divide", 2, same, "kiln::floor_divide(a, b)"},
      {"remainder", 2, same, "kiln::floor_remainder(a, b)"},
      {"fmod", 2, same, "kiln::truncated_remainder(a, b)"},
      {"pow", 2, same, "kiln::power(a, b)"},
      {"addcmul", 3, same, "a + d * b * c", {1}},
      {"addcdiv", 3, floating, "a + d * b / c", {1}},
      {"lerp", 3, floating, "a + c * (b - a)"},
      {"maximum clamp_min", 2, same, at_least},
      {"minimum clamp_max", 2, same, at_most},
      {"fmax", 2, same, "b != b || a > b ? a : b"},
      {"fmin", 2, same, "b != b || a < b ? a : b"},
      {"logaddexp", 2, floating, "kiln::log_add_exp(a, b)"},
      {"hypot", 2, floating, "hypot(a, b)"},
      {"copysign", 2, floating, "copysign(a, b)"},
      {"xlogy", 2, floating, "a == 0 && b == b ? C(0) : a * log(b)"},
      {"neg negative", 1, same, "-a"},
      {"abs absolute", 1, same, "a < 0 ? C(-a) : C(a + 0)"},
      {"sign sgn", 1, same, "(a > 0) - (a < 0)"},
      {"square", 1, same, "a * a"},
      {"floor", 1, same, "C(0.5) == 0 ? a : C(floor(a + 0.f))"},
      {"ceil", 1, same, "C(0.5) == 0 ? a : C(ceil(a + 0.f))"},
      {"round", 1, same, "C(0.5) == 0 ? a : C(rint(a + 0.f))"},
      {"trunc", 1, same, "C(0.5) == 0 ? a : C(trunc(a + 0.f))"},
      {"frac", 1, floating, "a - trunc(a)"},
      {"reciprocal", 1, floating, "1 / a"},
      {"sqrt", 1, floating, "sqrt(a)"},
      {"rsqrt", 1, floating, "rsqrt(a)"},
      {"exp", 1, floating, "exp(a)"},
      {"exp2", 1, floating, "exp2(a)"},
      {"expm1", 1, floating, "expm1(a)"},
      {"log", 1, floating, "log(a)"},
      {"log2", 1, floating, "log2(a)"},
      {"log10", 1, floating, "log10(a)"},
      {"log1p", 1, floating, "log1p(a)"},
      {"sin", 1, floating, "sin(a)"},
      {"cos", 1, floating, "cos(a)"},
      {"tan", 1, floating, "tan(a)"},
      {"asin", 1, floating, "asin(a)"},
      {"acos", 1, floating, "acos(a)"},
      {"atan", 1, floating, "atan(a)"},
      {"atan2", 2, floating, "atan2(a, b)"},
      {"sinh", 1, floating, "sinh(a)"},
      {"cosh", 1, floating, "cosh(a)"},
      {"tanh", 1, floating, "tanh(a)"},
      {"asinh", 1, floating, "asinh(a)"},
      {"acosh", 1, floating, "acosh(a)"},
      {"atanh", 1, floating, "atanh(a)"},
      {"sinc", 1, floating, "a == 0 ? C(1) : sinpi(a) / (C(3.141592653589793) * a)"},
      {"erfinv", 1, floating, "erfinv(a)"},
      {"erf", 1, floating, "erf(a)"},
      {"erfc", 1, floating, "erfc(a)"},
      {"lgamma", 1, floating, "lgamma(a)"},
  };
  // clang-format on
}

std::vector<Pointwise> activation_and_logic_rows() {
  using enum Yields;
  // clang-format off
  return {
      {"sigmoid", 1, floating, "1 / (1 + exp(-a))"},
      {"relu", 1, same, "a < 0 ? C(0) : a"},
      {"relu6", 1, same, "a < 0 ? C(0) : a > 6 ? C(6) : a"},
      {"logit", 1, floating, "log(a / (1 - a))"},
      {"log_sigmoid", 1, floating, "-kiln::log_add_exp(C(0), -a)"},
      {"threshold", 3, same, "a <= b ? c : a"},
      {"hardshrink", 1, floating, "fabs(a) <= b ? C(0) : a", {0.5}},
      {"softshrink", 1, floating, "fabs(a) <= b ? C(0) : a - copysign(b, a)", {0.5}},
      {"selu", 1, floating, "C(1.0507009873554805) * (a < 0 ? C(1.6732632423543772) * expm1(a) : a)"},
      {"celu", 1, floating, "a < 0 ? b * expm1(a / b) : a", {1}},
      {"leaky_relu", 1, floating, "a < 0 ? a * b : a", {0.01}},
      {"elu", 1, floating, "a < 0 ? b * expm1(a) : a", {1}},
      {"silu", 1, floating, "a / (1 + exp(-a))"},
      {"mish", 1, floating, "a * tanh(log1p(exp(a)))"},
      {"softplus", 1, floating, "a * b > c ? a : log1p(exp(a * b)) / b", {1, 20}},
      {"hardtanh", 1, same, clamped, {-1, 1}},
      {"hardsigmoid", 1, floating, "a < -3 ? 0 : a > 3 ? 1 : a / 6 + C(0.5)"},
      {"hardswish", 1, floating, "a < -3 ? 0 : a > 3 ? a : a * (a + 3) / 6"},
      {"eq", 2, truth, "a == b"},
      {"ne", 2, truth, "a != b"},
      {"lt less", 2, truth, "a < b"},
      {"le", 2, truth, "a <= b"},
      {"gt greater", 2, truth, "a > b"},
      {"ge", 2, truth, "a >= b"},
      {"isnan", 1, truth, "a != a"},
      {"isinf", 1, truth, "a == a && a - a != 0"},
      {"isfinite", 1, truth, "a - a == 0"},
      {"logical_not", 1, truth, "a == 0"},
      {"logical_and", 2, truth, "a != 0 && b != 0"},
      {"logical_or", 2, truth, "a != 0 || b != 0"},
      {"logical_xor", 2, truth, "(a != 0) != (b != 0)"},
      {"bitwise_not", 1, same, "C(2) == C(1) ? !a : ~a"},
      {"bitwise_and", 2, same, "a & b"},
      {"bitwise_or", 2, same, "a | b"},
      {"bitwise_xor", 2, same, "a ^ b"},
      {"bitwise_left_shift", 2, same, "b < 0 || b >= 8 * sizeof(C) ? C(0) : C((unsigned long long)a << b)"},
      {"bitwise_right_shift", 2, same, "b < 0 || b >= 8 * sizeof(C) ? C(-(a < 0)) : C(a >> b)"},
  };
  // clang-format on
}

/// The same call with other arguments.
TensorCall with_arguments(TensorCall call, std::vector<Datum> arguments) {
  call.arguments = Datum::list(std::move(arguments));
  return call;
}

Datum clamp_between(const TensorCall& call) {
  if (call[1] && call[2]) return record_pointwise(call, {"", 3, Yields::same, clamped});
  return record_pointwise(with_arguments(call, {call[0], call[1].value_or(call[2])}),
                          {"", 2, Yields::same, call[1] ? at_least : at_most});
}

Datum divide(const TensorCall& call) {
  if (!call[2]) return record_pointwise(call, {"", 2, Yields::floating, "a / b"});
  const bool is_floor = call[2].string() == "floor";
  require(is_floor || call[2].string() == "trunc", "the rounding mode is 'floor' or 'trunc'");
  return record_pointwise(
      call, {"", 2, Yields::same,
             is_floor ? "kiln::floor_divide(a, b)" : "C(0.5) != 0 ? C(trunc(a / (b + 0.f))) : b == 0 ? b : C(a / b)"});
}

Datum gaussian_unit(const TensorCall& call) {
  const bool is_approximate = call[1] && call[1].string() == "tanh";
  return record_pointwise(call,
                          {"", 1, Yields::floating,
                           is_approximate ? "a / 2 * (1 + tanh(C(0.7978845608028654) * (a + C(0.044715) * a * a * a)))"
                                          : "a / 2 * (1 + erf(a * C(0.7071067811865476)))"});
}

Datum fill_where(const TensorCall& call) {
  const View& self = call.self();
  const View out = call.out ? *call.out : call.recorder.allocate(self.dtype, broadcast_shape(call.arguments.items));
  map_into(call.recorder, out, "b != 0 ? c : a", {self, call[1], call[2]}, self.dtype);
  return out;
}

Datum choose_where(const TensorCall& call) {
  if (!call[1]) fail(Status::unsupported, {}, "with only a condition, its shape would depend on values");
  return record_pointwise(call, {"", 3, Yields::same, "a != 0 ? b : c"});
}

Datum replace_non_finite(const TensorCall& call) {
  const double largest = largest_value(floating_dtype(call.self().dtype));
  return record_pointwise(call,
                          {"", 1, Yields::same, "a != a ? b : a - a == 0 ? a : a > 0 ? c : d", {0, largest, -largest}});
}

Datum rectify_by_channel(const TensorCall& call) {
  Shape channels(std::max<size_t>(call.self().shape.size(), 1) - 1, 1);
  if (!channels.empty()) channels[0] = -1;
  return mapped(call.recorder, "a > 0 ? a : a * b", {call[0], reshaped(call.recorder, call[1].tensor(), channels)});
}

Datum gate_halves(const TensorCall& call) {
  const size_t axis = axis_of(call.self(), call[1], -1);
  const int64_t half = call.self().shape[axis] / 2;
  require(call.self().shape[axis] % 2 == 0, "axis {} has an odd extent", axis);
  return mapped(call.recorder, "a / (1 + exp(-b))",
                {narrowed(call.self(), axis, 0, half), narrowed(call.self(), axis, half, half)});
}

Datum drop_out(const TensorCall& call) {
  if (call[1].number() > 0 && call[2].flag()) fail(Status::unsupported, {}, "a launcher cannot draw random numbers");
  return call.self();
}

}  // namespace

TensorOperations pointwise_operations() {
  constexpr auto in_place = TensorOperation::Form::in_place;
  TensorOperations operations{
      {"clamp clip", 3, clamp_between, in_place},
      {"div divide", 3, divide, in_place},
      {"gelu", 2, gaussian_unit, in_place},
      {"masked_fill", 3, fill_where, in_place},
      {"dropout", 3, drop_out, in_place},
      {"where", 3, choose_where, TensorOperation::Form::declared},
      {"nan_to_num", 4, replace_non_finite, in_place},
      {"prelu", 2, rectify_by_channel},
      {"glu", 2, gate_halves},
  };
  std::vector<Pointwise> rows = arithmetic_rows();
  std::ranges::move(activation_and_logic_rows(), std::back_inserter(rows));
  for (const Pointwise& row : rows) {
    operations.push_back({row.names, row.operands + row.defaults.size(),
                          [row](const TensorCall& call) { return record_pointwise(call, row); }, in_place});
  }
  return operations;
}

}  // namespace kiln
