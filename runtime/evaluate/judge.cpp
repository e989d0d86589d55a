#include "evaluate/judge.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"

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
                             const Comparison& comparison, const Pass& pass) {
  const int64_t at = comparison.worst;
  const std::string value =
      holds_poison(got, at, pass.integer_poison) ? "was never written" : kiln::format("is {:.9g}", got.at(at));
  return kiln::format("'{}' is wrong in {} of {}; the worst, at {}, {} and should be {:.9g}", name, comparison.wrong,
                      count_of(got.count(), "element"), to_string(unravel(at, got.shape)), value, expected.at(at));
}

/// How many elements a plan left unwritten, and the first, from two runs that differ only in their integer poison.
std::pair<int64_t, int64_t> count_unwritten(const Array& first_run, const Array& second_run,
                                            const std::array<Pass, 2>& passes) {
  std::pair<int64_t, int64_t> found{0, 0};
  for (int64_t i = first_run.count(); i-- > 0;) {
    if (holds_poison(first_run, i, passes[0].integer_poison) && holds_poison(second_run, i, passes[1].integer_poison)) {
      found = {found.first + 1, i};
    }
  }
  return found;
}

}  // namespace

Plan plan_at_working_precision(const Task& task) {
  return build_plan(*task.spec.problem.reference, task.instance, {.widen_to = DType::f32, .writable_inputs = true},
                    task.request.limits);
}

Stage Judge::stage_for(const Program& program) const { return {program, device_, task_.reference_limit()}; }

Arrays Judge::run_reference(const Program& program) const {
  const std::array<Pass, 2> passes{{{}, second_pass}};
  Stage stage = stage_for(program);
  const auto run = [&](const Pass& pass) {
    stage.load(inputs_);
    stage.run(pass);
    Arrays outputs = stage.read(Role::output);
    // The memory is about to be freed, and may next be handed to a variant.
    stage.reset(pass);
    device_.wait({});
    return outputs;
  };
  const Arrays outputs = run(passes[0]);
  const bool has_integers =
      std::ranges::any_of(outputs, [](auto& output) { return !is_floating(output.second.dtype); });
  const Arrays again = has_integers ? run(passes[1]) : outputs;

  Arrays written;
  for (const auto& [name, array] : outputs) {
    const bool suspect = !is_floating(array.dtype) || summarise(array).nan_count > 0;
    const auto [count, first] =
        suspect ? count_unwritten(array, again.at(name), passes) : std::pair<int64_t, int64_t>{};
    if (count == 0) {
      written.emplace(name, array);
    } else if (count < array.count() || programs_.verify == nullptr) {
      // An output that the reference leaves wholly alone is for `verify` to judge.
      reject(task_.spec.problem.reference->where, "{} of '{}' never written, the first at {}",
             count_of(count, "element"), name, to_string(unravel(first, array.shape)));
    }
  }
  return written;
}

const Arrays& Judge::expected() {
  if (expected_) return *expected_;
  Arrays values = task_.expected;
  if (programs_.reference != nullptr) {
    values.merge(framed("in the reference: ", "", [&] { return run_reference(*programs_.reference); }));
  }
  return expected_.emplace(std::move(values));
}

std::optional<double> Judge::working_error(const std::string& output, Result& result) {
  if (!at_working_precision_) {
    at_working_precision_.emplace();
    try {
      const std::vector<Program> programs =
          build_programs({plan_at_working_precision(task_)}, builder_, task_.build_options());
      report_kernels(programs[0], result.helpers);
      at_working_precision_ = run_reference(programs[0]);
    } catch (const Error& error) {
      if (error.status == Status::timeout) throw;
      result.note(kiln::format("the reference fails at the working precision: {}", error.what()));
    }
  }
  const auto found = at_working_precision_->find(output);
  if (found == at_working_precision_->end()) return std::nullopt;
  const Array rounded = found->second.as(find_named(task_.instance.scope.tensors, output)->dtype);
  const double error = compare(rounded, expected().at(output), {}).max_abs_error;
  return std::isfinite(error) ? std::optional(error) : std::nullopt;
}

std::optional<std::string> Judge::judge_output(const TensorSpec& spec, const Array& got, const Pass& pass,
                                               Result& result) {
  const Array& wanted = expected().at(spec.name);
  const Summary summary = summarise(wanted);
  if (summary.nan_count > 0) {
    reject(spec.where, "the reference's '{}' has NaN in {}, the first at {}, so nothing can be checked against it",
           spec.name, count_of(summary.nan_count, "element"), to_string(unravel(summary.first_nan, wanted.shape)));
  }
  const auto atol = stated_bound(spec.atol, got.dtype, task_.instance);
  const auto rtol = stated_bound(spec.rtol, got.dtype, task_.instance);
  const double unit = default_tolerance(got.dtype);
  Tolerance tolerance{atol.value_or(unit * summary.root_mean_square), rtol.value_or(unit)};
  if (!is_floating(got.dtype)) tolerance = {};
  Comparison comparison = compare(got, wanted, tolerance);

  std::string advice;
  const bool may_widen = !atol && !rtol && is_floating(got.dtype) && got.dtype != DType::f64 &&
                         programs_.reference != nullptr && !task_.expected.contains(spec.name);
  if (comparison.wrong > 0 && std::isfinite(comparison.max_abs_error) && may_widen) {
    const double allowance = working_error_factor * working_error(spec.name, result).value_or(0);
    const double cap = widest_share_of_rms * summary.root_mean_square;
    if (std::min(allowance, cap) > tolerance.atol) {
      tolerance.atol = std::min(allowance, cap);
      comparison = compare(got, wanted, tolerance);
      result.note(kiln::format("atol for '{}' was widened to {:.2g}: the reference itself is off by {:.2g} in {}",
                               spec.name, tolerance.atol, allowance / working_error_factor, name_of(got.dtype)));
    }
    if (allowance > cap) {
      advice = "; the problem is ill-conditioned: use f64";
      result.warn(kiln::format("'{}' is ill-conditioned: use f64", spec.name));
    }
  }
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
  return describe_failure(spec.name, got, wanted, comparison, pass) + advice;
}

void Judge::judge(const Arrays& outputs, const Pass& pass, Result& result) {
  std::optional<std::string> failure;
  for (const TensorSpec& spec : task_.spec.problem.outputs) {
    const Array& got = outputs.at(spec.name);
    std::optional<std::string> wrong;
    if (expected().contains(spec.name)) {
      wrong = judge_output(spec, got, pass, result);
    } else if (const Summary summary = summarise(got); summary.nan_count > 0) {
      // A test in `verify` such as `error > bound` would let NaN through.
      wrong = kiln::format("'{}' is NaN or was never written at {}", spec.name,
                           to_string(unravel(summary.first_nan, got.shape)));
    } else if (programs_.verify == nullptr) {
      result.warn(kiln::format("'{}' has no expected values, so it was not checked", spec.name));
    }
    if (!failure) failure = wrong;
  }
  result.checked = true;
  if (failure) throw Error(Status::wrong_result, *failure);
  if (programs_.verify == nullptr) return;

  Stage stage = stage_for(*programs_.verify);
  stage.load(inputs_);
  stage.load(outputs);
  framed("in verify: ", "", [&] { stage.run({}, Status::wrong_result); });
}

}  // namespace kiln
