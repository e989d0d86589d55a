#include "verify/output_checker.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

constexpr double working_error_factor = 8;
constexpr double widest_share_of_rms = 0.05;

/// The spec's own bound for this output, by T or else by the output's dtype.
std::optional<double> stated_bound(const ToleranceSpec& bounds, DType output, const Instance& instance) {
  auto found = bounds.find(instance.dtype);
  if (found == bounds.end()) found = bounds.find(output);
  if (found == bounds.end()) return std::nullopt;
  const double bound = found->second.number(instance.scope);
  if (bound < 0) reject(found->second.where(), "a tolerance cannot be negative");
  return bound;
}

std::string describe_failure(const std::string& name, const Array& got, const Array& expected,
                             const Comparison& comparison, const LaunchSetup& setup) {
  const int64_t at = comparison.worst;
  const std::string value =
      holds_poison(got, at, setup.integer_poison) ? "was never written" : kiln::format("is {:.9g}", got.at(at));
  return kiln::format("'{}' is wrong in {} of {}; the worst, at {}, {} and should be {:.9g}", name, comparison.wrong,
                      count_of(got.count(), "element"), to_string(unravel(at, got.shape)), value, expected.at(at));
}

}  // namespace

Tolerance OutputChecker::plain_tolerance(const TensorSpec& spec, DType dtype, const Summary& expected) const {
  if (!is_floating(dtype)) return {};
  const double unit = info_of(dtype).tolerance;
  return {stated_bound(spec.atol, dtype, workload_.instance).value_or(unit * expected.root_mean_square),
          stated_bound(spec.rtol, dtype, workload_.instance).value_or(unit)};
}

bool OutputChecker::has_default_bound(const TensorSpec& spec, DType dtype) const {
  return !stated_bound(spec.atol, dtype, workload_.instance) && !stated_bound(spec.rtol, dtype, workload_.instance);
}

bool OutputChecker::widen(const std::string& name, const Array& got, Tolerance& tolerance, Comparison& comparison,
                          VerifyResult& result) {
  const Array& wanted = reference.expected().at(name);
  const double cap = widest_share_of_rms * summarise(wanted).root_mean_square;
  const double plain = tolerance.atol;
  double error = 0;
  const auto allow = [&](double found) {
    if (std::isfinite(found)) error = std::max(error, found);
    tolerance.atol = std::max(plain, std::min(working_error_factor * error, cap));
    comparison = compare(got, wanted, tolerance);
  };
  allow(reference.working_error(name, {}, result).value_or(Comparison{}).max_abs_error);
  if (comparison.wrong > 0 && comparison.max_abs_error < 2 * cap) allow(reference.working_error_nearby(name));
  if (tolerance.atol > plain) {
    result.note(kiln::format("atol for '{}' was widened to {:.2g}: the reference itself is off by {:.2g} in {}", name,
                             tolerance.atol, error, name_of(got.dtype)));
  }
  return working_error_factor * error > cap;
}

std::optional<std::string> OutputChecker::check_output(const TensorSpec& spec, const Array& got,
                                                       const LaunchSetup& setup, VerifyResult& result) {
  const Array& wanted = reference.expected().at(spec.name);
  const Summary summary = summarise(wanted);
  if (summary.nan_count > 0) {
    reject(spec.where, "the reference's '{}' has NaN in {}, the first at {}, so nothing can be checked against it",
           spec.name, count_of(summary.nan_count, "element"), to_string(unravel(summary.first_nan, wanted.shape)));
  }
  Tolerance tolerance = plain_tolerance(spec, got.dtype, summary);
  Comparison comparison = compare(got, wanted, tolerance);

  const bool may_widen = is_floating(got.dtype) && got.dtype != DType::f64 && has_default_bound(spec, got.dtype) &&
                         reference.computes(spec.name) && std::isfinite(comparison.max_abs_error);
  const bool ill_conditioned =
      comparison.wrong > 0 && may_widen && widen(spec.name, got, tolerance, comparison, result);
  if (ill_conditioned) result.warn(kiln::format("'{}' is ill-conditioned: use f64", spec.name));

  if (got.count() == 0) {
    result.warn(kiln::format("'{}' is empty, so there was nothing in it to check", spec.name));
  } else if (summary.largest * (1 - tolerance.rtol) <= tolerance.atol) {
    result.warn(kiln::format("all zeros would pass for '{}', so its check says little", spec.name));
  }

  OutputReport& report = *find_named(result.outputs, spec.name);
  if (!report.comparison || comparison.tolerance_used > report.comparison->tolerance_used) {
    report.comparison = comparison;
    report.tolerance = tolerance;
  }
  if (comparison.wrong == 0) return std::nullopt;
  WrongOutput& wrong_output =
      failures_.emplace_back(WrongOutput{spec.name, got, wanted, tolerance, {}, setup.integer_poison});
  for (const Expression& extent : spec.shape) wrong_output.axes.push_back(extent.text());
  if (spec.init) wrong_output.initial = reference.inputs().at(spec.name);
  return describe_failure(spec.name, got, wanted, comparison, setup) +
         (ill_conditioned ? "; the problem is ill-conditioned: use f64" : "");
}

void OutputChecker::check(const Arrays& outputs, const LaunchSetup& setup, VerifyResult& result) {
  failures_.clear();
  std::optional<std::string> failure;
  for (const TensorSpec& spec : workload_.spec.problem.outputs) {
    const Array& got = outputs.at(spec.name);
    std::optional<std::string> wrong;
    if (reference.expected().contains(spec.name)) {
      wrong = check_output(spec, got, setup, result);
    } else if (const Summary summary = summarise(got); summary.nan_count > 0) {
      // A test in `verify` such as `error > bound` would let NaN through.
      wrong = kiln::format("'{}' is NaN or was never written at {}", spec.name,
                           to_string(unravel(summary.first_nan, got.shape)));
    } else if (verify_ == nullptr) {
      result.warn(kiln::format("'{}' has no expected values, so it was not checked", spec.name));
    }
    if (!failure) failure = wrong;
  }
  result.checked = true;
  if (failure) throw Error(Status::wrong_result, *failure);
  if (verify_ == nullptr) return;

  GuardedProgram guarded(*verify_, device_, workload_.reference_limit());
  guarded.load(reference.inputs());
  guarded.load(outputs);
  with_error_prefix("in verify: ", [&] { guarded.run({}, Status::wrong_result); });
}

std::optional<std::string> OutputChecker::range_objection() {
  if (const auto broken = attempt([&] { reference.expected(); })) return broken->what();
  for (const auto& [name, array] : reference.expected()) {
    const DType dtype = find_named(workload_.instance.scope.tensors, name)->dtype;
    const Summary summary = summarise(array);
    if (summary.nan_count > 0) return kiln::format("the reference's '{}' has NaN", name);
    if (!is_floating(dtype)) continue;
    if (!holds(dtype, summary.largest)) return kiln::format("'{}' overflows {}", name, name_of(dtype));
    const bool failed = std::ranges::count(failures_, name, &WrongOutput::output) > 0;
    if (failed && summary.largest > 0 && summary.largest < info_of(dtype).underflow)
      return kiln::format("'{}' underflows {}", name, name_of(dtype));
  }
  return std::nullopt;
}

bool OutputChecker::is_as_good_as_reference(const WrongOutput& failure, VerifyResult& result) {
  const DType dtype = failure.got.dtype;
  if (!is_floating(dtype) || !reference.computes(failure.output)) return false;
  // A bound that the spec states is for its own inputs, and holds as it stands unless those were scaled.
  if (!has_default_bound(*find_named(workload_.spec.problem.outputs, failure.output), dtype) && result.input_scale == 1)
    return false;
  const auto working = reference.working_error(failure.output, failure.tolerance, result);
  if (!working) return false;
  // Errors in double are those in float, made smaller by the bits that double has more.
  const bool in_double = workload_.instance.dtype == DType::f64;
  if (!std::isfinite(working->max_abs_error)) return !in_double;
  const double factor = working_error_factor * (in_double ? 0x1p-29 : 1);
  const double nearby = reference.working_error_nearby(failure.output);
  const bool strains_bound = factor * working->tolerance_used > 1 ||
                             (nearby > working->max_abs_error && failure.tolerance.atol < factor * nearby);
  return strains_bound &&
         compare(failure.got, failure.expected, {}).max_abs_error <= factor * std::max(working->max_abs_error, nearby);
}

std::optional<std::string> OutputChecker::why_unusable(bool raised_error, VerifyResult& result) {
  if (auto reason = range_objection()) return reason;
  const std::string& output = workload_.spec.problem.outputs[0].name;
  if (raised_error && reference.computes(output) && workload_.instance.dtype != DType::f64) {
    const auto working = reference.working_error(output, {}, result);
    if (working && !std::isfinite(working->max_abs_error)) return "the reference fails too at the working precision";
  }
  const auto is_excused = [&](const WrongOutput& failure) { return is_as_good_as_reference(failure, result); };
  if (raised_error || failures_.empty() || !std::ranges::all_of(failures_, is_excused)) return std::nullopt;
  return kiln::format("'{}' is ill-conditioned here: the reference is about as far off at the working precision",
                      failures_[0].output);
}

}  // namespace kiln
