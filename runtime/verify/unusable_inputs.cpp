#include "verify/unusable_inputs.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

bool has_special_values(const VerifyResult& result) { return result.input_scale != 1 || !result.pattern.empty(); }

std::optional<std::string> range_objection(OutputChecker& checker) {
  Reference& reference = checker.reference;
  if (const auto broken = attempt([&] { reference.expected(); })) return broken->what();
  for (const auto& [name, array] : reference.expected()) {
    const DType dtype = find_named(reference.workload().instance.scope.tensors, name)->dtype;
    const Summary summary = summarise(array);
    if (summary.nan_count > 0 && !find_named(reference.workload().spec.problem.outputs, name)->equal_nan)
      return kiln::format("the reference's '{}' has NaN", name);
    if (!is_floating(dtype)) continue;
    if (!holds(dtype, summary.largest)) return kiln::format("'{}' overflows {}", name, name_of(dtype));
    const bool failed = std::ranges::count(checker.failures(), name, &WrongOutput::output) > 0;
    if (failed && summary.largest > 0 && summary.largest < info_of(dtype).underflow)
      return kiln::format("'{}' underflows {}", name, name_of(dtype));
  }
  return std::nullopt;
}

/// Special values can be beyond a reference that is written plainly, or beyond the temps that a variant declares.
std::optional<std::string> special_value_objection(const DrawnFailure& drawn, const VerifyResult& result) {
  if (drawn.raised_error && !result.pattern.empty()) return "the variant refuses these values with an error of its own";
  for (const WrongOutput& failure : drawn.checker.failures()) {
    if (std::isinf(summarise(failure.expected).largest))
      return kiln::format("the reference's '{}' is infinite", failure.output);
  }
  const bool is_extreme =
      result.input_scale > 32 || result.input_scale < 1.0 / 32 || result.pattern.ends_with("offset");
  for (const Tensor& tensor : drawn.plan.tensors) {
    const bool has_short_range = is_floating(tensor.dtype) && info_of(tensor.dtype).format.exponent_bits < 8;
    if (is_extreme && tensor.role == Role::temp && has_short_range)
      return kiln::format("the temp '{}' is {}, whose range these values exceed", tensor.name, name_of(tensor.dtype));
  }
  return std::nullopt;
}

bool is_as_good_as_reference(const DrawnFailure& drawn, const WrongOutput& failure, VerifyResult& result) {
  OutputChecker& checker = drawn.checker;
  // A bound that the spec states is for its own inputs, and holds as it stands unless those were changed.
  if (!is_floating(failure.got.dtype) ||
      (!checker.plain_bound(failure.output).is_default && !has_special_values(result) && !drawn.is_large))
    return false;
  const Reference::Counted counted{real_of(failure.got.dtype)};
  const std::optional<double> working = checker.reference.working_error(failure.output, counted, result);
  if (!working || !std::isfinite(*working)) return working.has_value();
  if (checker.is_off_far_more_often(failure.output, failure.comparison.wrong, counted.stored_as, failure.bound, result))
    return false;
  Bound widened = failure.bound;
  widened.widen(working_error_factor *
                std::max(*working, checker.reference.working_error_nearby(failure.output, counted)));
  // Only a bound that huge values have not been kept out of can be widened for every element.
  const OutputBound& plain = checker.plain_bound(failure.output);
  const bool has_huge_values = plain.typical < summarise(failure.expected).root_mean_square;
  return (has_special_values(result) || !has_huge_values) &&
         compare(failure.got, failure.expected, widened).wrong <= plain.mismatches;
}

/// The error of a sum whose terms are as large as 1 or as the inputs, however small its result.
double cancellation_error(const Reference& reference) {
  double largest = 1;
  for (const auto& [name, input] : reference.inputs()) {
    if (is_floating(input.dtype)) largest = std::max(largest, summarise(input).largest);
  }
  return std::ldexp(largest, 3 - info_of(real_of(reference.workload().instance.dtype)).format.fraction_bits);
}

/// Whether each wrong element is one that a rounding of the inputs moves about as far.
bool is_within_rounding(const DrawnFailure& drawn, const WrongOutput& failure, VerifyResult& result) {
  Reference& reference = drawn.checker.reference;
  const Workload& workload = reference.workload();
  const OutputBound& plain = drawn.checker.plain_bound(failure.output);
  const bool is_whole = !is_floating(failure.got.dtype);
  // What happens exactly on an edge is part of a problem that allows no error, if float can tell where the edge is.
  if (is_whole && result.pattern == "edges" && plain.is_default && plain.mismatches == 0 &&
      reference.working_error(failure.output, {failure.got.dtype}, result) == 0)
    return false;

  int bits = info_of(real_of(workload.instance.dtype)).format.fraction_bits - (is_whole ? 2 : 0);
  double extra = 0;
  if (has_special_values(result) && !is_whole) {
    bits = operand_bits(workload);
    extra = cancellation_error(reference);
    // A stated atol is for values of the usual size.
    if (!plain.is_default)
      attempt([&] {
        const double usual =
            summarise(reference.outputs_for(drawn.ordinary_inputs()).at(failure.output)).root_mean_square;
        if (usual > 0) extra += plain.atol * summarise(failure.expected).root_mean_square / usual;
      });
  }
  // The mean of a constant row is rounded, so a right kernel does not see its values as equal to that.
  const bool parts_equals = !is_whole && result.pattern == "constant";
  const Array moved = reference.sensitivity(failure.output, std::ldexp(1, -bits), is_whole, parts_equals);
  // One element may hardly move, by chance, while the error of that mean is in them all.
  if (parts_equals) extra += working_error_factor * summarise(moved).largest;
  int64_t beyond = 0;
  for (int64_t at = 0; at < moved.count(); ++at) {
    const double error = error_at(failure.got, failure.expected, at, failure.bound);
    if (!std::isfinite(error)) return false;
    beyond +=
        int64_t{error > failure.bound.at(at, failure.expected.at(at)) + extra + working_error_factor * moved.at(at)};
  }
  return beyond <= plain.mismatches && (plain.mismatches == 0 || failure.comparison.wrong > plain.mismatches);
}

}  // namespace

std::optional<std::string> why_unusable(const DrawnFailure& failure, VerifyResult& result) {
  OutputChecker& checker = failure.checker;
  if (auto reason = range_objection(checker)) return reason;
  if (auto reason = has_special_values(result) ? special_value_objection(failure, result) : std::nullopt) return reason;
  if (failure.raised_error) {
    const std::string& output = checker.reference.workload().spec.problem.outputs[0].name;
    if (checker.reference.computes(output) && checker.reference.working_error(output, {DType::f64}, result) == HUGE_VAL)
      return "the reference fails too at the working precision";
    return std::nullopt;
  }
  const auto is_excused = [&](const WrongOutput& wrong) {
    return checker.reference.computes(wrong.output) &&
           (is_as_good_as_reference(failure, wrong, result) || is_within_rounding(failure, wrong, result));
  };
  if (checker.failures().empty() || !std::ranges::all_of(checker.failures(), is_excused)) return std::nullopt;
  return kiln::format("'{}' is ill-conditioned here: rounding alone moves the reference about as far",
                      checker.failures()[0].output);
}

}  // namespace kiln
