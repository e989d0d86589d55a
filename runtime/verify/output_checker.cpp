#include "verify/output_checker.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace kiln {
namespace {

constexpr double widest_share_of_rms = 0.05;
/// The errors of values that are this many times the typical size do not widen the bound of the rest.
constexpr double huge_value_factor = 64;
/// A bound is not widened for a kernel that is off in this many times as many elements as the reference.
constexpr int64_t many_times_as_often = 64;

/// Whether each wrong element holds a number that a rounding edge or a near tie could have given.
bool are_all_numbers(const WrongOutput& output) {
  for (int64_t at = 0; at < output.got.count(); ++at) {
    const double error = error_at(output.got, output.expected, at, output.bound);
    if (!std::isfinite(error) || (error > 1 && holds_poison(output.got, at, output.integer_poison))) return false;
  }
  return true;
}

void note_floor(const TensorSpec& spec, const Array& got, const Scope& scope, Answer& answer) {
  const double floor = tabulate(got.dtype, {}, [&](int64_t) { return spec.floor.number(scope); }).at(0);
  int64_t raised = 0;
  for (int64_t at = 0; at < got.count(); ++at) raised += got.at(at) == floor ? 1 : 0;
  if (raised == 0) return;
  answer.note(kiln::format("'{}' lies at its floor, {} = {:.3g}, in {} of {}", spec.name, spec.floor.text(), floor,
                           raised, count_of(got.count(), "element")));
}

double least_atol(const Bound& bound) { return bound.change ? std::min(bound.atol, bound.change->atol) : bound.atol; }

}  // namespace

void check_written(const TensorSpec& spec, const Array& got) {
  const Summary summary = summarise(got);
  if (summary.nan_count == 0 || spec.equal_nan) return;
  fail(Status::wrong_result, {}, "'{}' is NaN or was never written at {}", spec.name,
       to_string(unravel(summary.first_nan, got.shape)));
}

const OutputBound& OutputChecker::bound_of(const TensorSpec& spec, VerifyResult& result) {
  if (const auto known = bounds_.find(spec.name); known != bounds_.end()) return known->second;
  const Array& wanted = reference.expected().at(spec.name);
  const Summary summary = summarise(wanted);
  if (summary.nan_count > 0 && !spec.equal_nan) {
    reject(spec.where,
           "the reference's '{}' has NaN in {}, the first at {}; if that is right, give the output 'equal_nan: true'",
           spec.name, count_of(summary.nan_count, "element"), to_string(unravel(summary.first_nan, wanted.shape)));
  }
  const OutputBound bound = bound_for(reference.workload(), spec, wanted, summary, reference.inputs());
  warn_if_easily_met(bound, spec.name, wanted, reference.inputs(), result);
  return bounds_.emplace(spec.name, bound).first->second;
}

double OutputChecker::atol_of_other_draws(const TensorSpec& spec, DType dtype) {
  const auto [known, is_new] = other_atols_.emplace(spec.name, 0);
  if (!is_new) return known->second;
  std::vector<double> values;
  attempt([&] {
    for (int64_t draw = 1; std::ssize(values) < fewest_typical_values; ++draw) {
      const Arrays inputs = other_inputs(draw);
      const Array output = reference.outputs_for(inputs).at(spec.name);
      for (int64_t at = 0; at < output.count(); ++at)
        values.push_back(output.at(at) - (spec.init ? inputs.at(spec.name).at(at) : 0));
    }
    known->second = default_atol(reference.workload(), dtype,
                                 tabulate(DType::f64, {std::ssize(values)}, [&](int64_t at) { return values[at]; }));
  });
  return known->second;
}

bool OutputChecker::is_off_far_more_often(const std::string& name, int64_t wrong, DType stored_as, const Bound& bound,
                                          VerifyResult& result) {
  const int64_t few = wrong / many_times_as_often;
  return few > 0 &&
         working_error_factor * reference.working_error(name, {stored_as, HUGE_VAL, few}, result).value_or(0) <=
             least_atol(bound);
}

bool OutputChecker::widen(const std::string& name, const Array& got, OutputBound& bound, Comparison& comparison,
                          VerifyResult& result) {
  const Array& wanted = reference.expected().at(name);
  const double size = summarise(wanted).root_mean_square;
  const double cap = widest_share_of_rms * size;
  // The rounding of the result is already allowed for where it would swamp all else.
  const Reference::Counted counted{bound.change || size_of(got.dtype) == 1 ? DType::f64 : got.dtype,
                                   bound.typical < size ? huge_value_factor * bound.typical : HUGE_VAL};
  const double plain = least_atol(bound);
  if (is_off_far_more_often(name, comparison.wrong, counted.stored_as, bound, result)) return false;
  double error = 0;
  const auto allowance = [&] { return std::min(working_error_factor * error, cap); };
  const auto allow = [&](double found) {
    if (std::isfinite(found)) error = std::max(error, found);
    bound.widen(allowance());
    comparison = compare(got, wanted, bound);
  };
  allow(reference.working_error(name, counted, result).value_or(0));
  if (comparison.wrong > 0 && comparison.max_abs_error < 2 * cap) allow(reference.working_error_nearby(name, counted));
  if (allowance() > plain) {
    const std::optional<Precision>& precision = reference.workload().spec.problem.precision;
    result.note(kiln::format("atol for '{}' was widened to {:.2g}: {}the reference itself is off by {:.2g} in {}", name,
                             allowance(),
                             got.dtype == DType::f64 && !precision ? "the problem is ill-conditioned, and " : "", error,
                             precision ? precision->name : name_of(got.dtype)));
  }
  // A larger error is not down to the conditioning.
  return working_error_factor * error > cap && comparison.max_abs_error <= working_error_factor * error;
}

void OutputChecker::check_output(const TensorSpec& spec, const Array& got, const LaunchSetup& setup,
                                 VerifyResult& result) {
  const auto known = right_outputs_.find(spec.name);
  if (known != right_outputs_.end() && !first_difference(known->second, got)) return;
  const Array& wanted = reference.expected().at(spec.name);
  OutputBound bound = bound_of(spec, result);
  Comparison comparison = compare(got, wanted, bound);
  const bool may_widen = is_floating(got.dtype) && bound.is_default && reference.computes(spec.name) &&
                         std::isfinite(comparison.max_abs_error);
  if (comparison.wrong > bound.mismatches && may_widen && got.count() < fewest_typical_values && other_inputs) {
    const double atol = atol_of_other_draws(spec, got.dtype);
    bound.widen(atol);
    comparison = compare(got, wanted, bound);
    if (comparison.wrong <= bound.mismatches)
      result.note(kiln::format("atol for '{}' was widened to {:.2g}: other seeds give larger values", spec.name, atol));
  }
  const bool is_ill_conditioned =
      comparison.wrong > bound.mismatches && may_widen && widen(spec.name, got, bound, comparison, result);
  if (is_ill_conditioned)
    result.warn(kiln::format("'{}' is ill-conditioned{}", spec.name, got.dtype == DType::f64 ? "" : ": use f64"));

  OutputReport& report = *find_named(result.outputs, spec.name);
  const WrongOutput output{.output = spec.name,
                           .got = got,
                           .expected = wanted,
                           .bound = static_cast<const Bound&>(bound),
                           .comparison = comparison,
                           .integer_poison = setup.integer_poison,
                           .is_ill_conditioned = is_ill_conditioned};
  const bool passes = comparison.wrong == 0 || (comparison.wrong <= bound.mismatches && are_all_numbers(output));
  if (spec.floor && !report.comparison) note_floor(spec, got, reference.workload().instance.scope, result);
  if (!passes || !report.comparison || comparison.tolerance_used > report.comparison->tolerance_used) {
    report.comparison = comparison;
    report.tolerance = {bound.atol, bound.rtol};
    report.allowed_mismatches = bound.mismatches;
    report.by_change = bound.change.has_value();
    if (sample) report.sampled = got.count();
  }
  if (comparison.wrong == 0) right_outputs_.insert_or_assign(spec.name, got);
  if (passes) return;
  WrongOutput& failure = failures_.emplace_back(output);
  for (const Expression& extent : spec.shape) failure.axes.push_back(extent.text());
  if (spec.init) failure.initial = reference.inputs().at(spec.name);
  if (sample) failure.sampled_entries = sample->subset.entries_of(spec.name);
}

void OutputChecker::check(const Arrays& outputs, const LaunchSetup& setup, VerifyResult& result) {
  const Workload& workload = reference.workload();
  failures_.clear();
  for (const TensorSpec& spec : workload.spec.problem.outputs) {
    if (reference.expected().contains(spec.name)) check_output(spec, outputs.at(spec.name), setup, result);
  }
  result.checked = true;
  if (!failures_.empty()) throw Error(Status::wrong_result, describe(failures_[0]));
  for (const TensorSpec& spec : workload.spec.problem.outputs) {
    if (reference.expected().contains(spec.name)) continue;
    // A test in `verify` such as `error > bound` would let NaN through.
    check_written(spec, outputs.at(spec.name));
    if (verify_ == nullptr) result.warn(kiln::format("'{}' has no expected values, so it was not checked", spec.name));
  }
  if (verify_ == nullptr) return;

  GuardedProgram guarded(*verify_, reference.device(), workload.reference_rules());
  guarded.load(reference.inputs());
  guarded.load(outputs);
  with_error_prefix("in verify: ", [&] { guarded.run({}, Status::wrong_result); });
}

}  // namespace kiln
