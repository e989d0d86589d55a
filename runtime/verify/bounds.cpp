#include "verify/bounds.hpp"

#include <algorithm>
#include <cmath>

#include "base/quantile.hpp"
#include "base/text.hpp"
#include "tensor/element.hpp"
#include "verify/generate.hpp"

namespace kiln {
namespace {

/// Enough positions to tell what most of an array is like: all of a small one, and the same ones every time.
std::vector<int64_t> scattered_positions(int64_t count) {
  constexpr int64_t most = 1024;
  std::vector<int64_t> positions(std::min(count, most));
  for (int64_t i = 0; i < std::ssize(positions); ++i)
    positions[i] = count <= most ? i : static_cast<int64_t>(mix(i) % count);
  return positions;
}

/// The root mean square, unless that is far above most of the values.
double typical_size(const Array& values, const Summary& summary, DType dtype) {
  constexpr double above_quartile = 16;
  constexpr double least_share = 1e-6;
  const double limit = largest_value(dtype);
  std::vector<double> sizes;
  for (const int64_t at : scattered_positions(values.count())) {
    if (const double size = std::abs(values.at(at)); size > 0 && size <= limit) sizes.push_back(size);
  }
  // Values that overflow the dtype say nothing about the errors of the rest.
  const double whole = summary.largest <= limit
                           ? summary.root_mean_square
                           : std::min(summary.root_mean_square, sizes.empty() ? 0 : std::ranges::max(sizes));
  if (std::ssize(sizes) < fewest_typical_values) return whole;
  return std::clamp(above_quartile * quantile(sizes, 0.75), least_share * whole, whole);
}

/// The spec's own bound for this output, by T or else by the output's dtype.
std::optional<double> stated_bound(const ToleranceSpec& bounds, DType output, const Instance& instance) {
  auto found = bounds.find(instance.dtype);
  if (found == bounds.end()) found = bounds.find(output);
  if (found == bounds.end()) return std::nullopt;
  const double bound = found->second.number(instance.scope);
  if (bound < 0) reject(found->second.where(), "a tolerance cannot be negative");
  return bound;
}

int64_t allowed_mismatches(const TensorSpec& output, const Scope& scope, int64_t count) {
  if (!output.mismatches) return 0;
  const double stated = output.mismatches.number(scope);
  if (!(stated >= 0)) reject(output.mismatches.where(), "'mismatches' is a count or a share, and cannot be {}", stated);
  const auto all = static_cast<double>(count);
  return static_cast<int64_t>(stated < 1 ? std::ceil(stated * all) : std::min(stated, all));
}

/// The relative error that the arithmetic may have, apart from the rounding of the result.
double arithmetic_tolerance(const Workload& workload, DType output) {
  const auto is_8_bit_input = [](const Tensor& tensor) {
    return tensor.role == Role::input && is_floating(tensor.dtype) && size_of(tensor.dtype) == 1;
  };
  // Nothing is computed in 8 bits, and tensor cores sum 8-bit products in about as many bits as f16 has.
  double tolerance = std::min(info_of(output).tolerance, info_of(DType::bf16).tolerance);
  if (std::ranges::any_of(workload.instance.scope.tensors, is_8_bit_input))
    tolerance = std::max(tolerance, info_of(DType::f16).tolerance);
  return std::max(tolerance, workload.spec.problem.precision.value_or(Precision{}).tolerance);
}

/// The error that underflow alone can cause. Types with f32's range may be flushed to zero below their normal values.
double underflow_error(const FloatFormat& format) {
  const int least_exponent = 2 - (1 << (format.exponent_bits - 1));
  return std::ldexp(1, least_exponent - (format.exponent_bits < 8 ? format.fraction_bits : 0));
}

double atol_at_size(const Workload& workload, DType dtype, double typical) {
  return std::max(arithmetic_tolerance(workload, dtype) * typical, underflow_error(info_of(dtype).format));
}

}  // namespace

double default_atol(const Workload& workload, DType dtype, const Array& values) {
  return atol_at_size(workload, dtype, typical_size(values, summarise(values), dtype));
}

OutputBound bound_for(const Workload& workload, const TensorSpec& output, const Array& expected, const Summary& summary,
                      const Arrays& inputs) {
  const Instance& instance = workload.instance;
  const DType dtype = find_named(instance.scope.tensors, output.name)->dtype;
  const std::optional<double> atol = stated_bound(output.atol, dtype, instance);
  const std::optional<double> rtol = stated_bound(output.rtol, dtype, instance);
  OutputBound bound{{atol.value_or(0), rtol.value_or(0), output.equal_nan},
                    !atol && !rtol,
                    allowed_mismatches(output, instance.scope, expected.count())};
  if (!is_floating(dtype)) {
    if (dtype == DType::boolean) bound.atol = bound.rtol = 0;
    return bound;
  }

  const FloatFormat& format = info_of(dtype).format;
  bound.typical = typical_size(expected, summary, dtype);
  bound.atol = atol.value_or(atol_at_size(workload, dtype, bound.typical));
  bound.rtol = rtol.value_or(std::max(arithmetic_tolerance(workload, dtype), info_of(dtype).tolerance));
  if (!bound.is_default || !output.init) return bound;

  const Array& initial = inputs.at(output.name);
  const Array change =
      tabulate(DType::f64, expected.shape, [&](int64_t at) { return expected.at(at) - initial.at(at); });
  const double roundings = is_narrow_float(dtype) ? 3 : 8;
  bound.change = {initial, default_atol(workload, dtype, change), std::ldexp(roundings, -format.fraction_bits - 1)};
  return bound;
}

void warn_if_easily_met(const Bound& bound, const std::string& output, const Array& expected, const Arrays& inputs,
                        Answer& answer) {
  if (expected.count() == 0)
    return answer.warn(kiln::format("'{}' is empty, so there was nothing in it to check", output));
  const std::vector<int64_t> positions = scattered_positions(expected.count());
  const auto passes = [&](int64_t at, double value) {
    return std::abs(value - expected.at(at)) <= bound.at(at, expected.at(at));
  };
  const auto is_lost = [&](int64_t at) { return expected.at(at) != 0 && passes(at, 0); };
  if (std::ranges::all_of(positions, [&](int64_t at) { return passes(at, 0); }) &&
      compare(tabulate(DType::f32, expected.shape, [](int64_t) { return 0.0; }), expected, bound).wrong == 0) {
    return answer.warn(kiln::format("all zeros would pass for '{}', so its check says little", output));
  }
  if (2 * std::ranges::count_if(positions, is_lost) > std::ssize(positions)) {
    answer.warn(kiln::format("zeros would pass for most elements of '{}', which are below its atol", output));
  }
  for (const auto& [name, input] : inputs) {
    const auto is_copied = [&, &values = input](int64_t at) { return passes(at, values.at(at)); };
    if (input.count() != expected.count() || !std::ranges::all_of(positions, is_copied) ||
        compare(input, expected, bound).wrong > 0)
      continue;
    answer.warn(name == output
                    ? kiln::format("leaving '{}' unchanged would pass, so its check says little", output)
                    : kiln::format("a copy of '{}' would pass for '{}', so its check says little", name, output));
  }
}

int operand_bits(const Workload& workload) {
  const int of_dtype = info_of(workload.instance.dtype).format.fraction_bits;
  const std::optional<Precision>& precision = workload.spec.problem.precision;
  // Nothing is computed in 8 bits.
  const int least = info_of(DType::bf16).format.fraction_bits;
  return std::min(std::max(of_dtype, least), precision ? precision->fraction_bits : of_dtype + least);
}

double round_to_bits(double value, int fraction_bits, bool truncate) {
  int exponent = 0;
  const double scaled = std::ldexp(std::frexp(value, &exponent), fraction_bits + 1);
  return std::ldexp(truncate ? std::trunc(scaled) : std::rint(scaled), exponent - fraction_bits - 1);
}

}  // namespace kiln
