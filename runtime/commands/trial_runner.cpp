#include "commands/trial_runner.hpp"

#include "select/selection.hpp"

namespace kiln {
namespace {

/// For a launch on the host of a kernel that is being checked on a GPU.
constexpr double emulation_seconds = 3;

}  // namespace

RunRequest TrialRunner::request_for(const TrialValues& values, const Target& target) const {
  RunRequest request{static_cast<const TimedRequest&>(request_)};
  request.seed = values.seed;
  request.input_scale = values.input_scale;
  request.pattern = values.pattern;
  request.sampling.seconds = 1e-6;
  request.check = !request_.under_sanitizer;
  // Each timed launch needs new inputs, and only the CPU can make a pattern.
  request.time = request.check && !values.is_large && values.pattern.empty();
  if (target.on_host && !workload_.target.on_host) {
    request.limits.launch_seconds = request.limits.reference_seconds = emulation_seconds;
    // A GPU lets threads return before a barrier, so that must not fail a kernel that is being checked on one.
    request.allows_early_returns = true;
  }
  return request;
}

Workload TrialRunner::workload_for(const TrialValues& values, const Request& request, const Target& target,
                                   CompileResult& result) const {
  Workload workload{.request = request,
                    .spec = workload_.spec,
                    .bundle = workload_.bundle,
                    .choices = choices_with(workload_, values),
                    .supplied = workload_.supplied,
                    .expected = workload_.expected,
                    .device_name = workload_.device_name,
                    .tuning = workload_.tuning,
                    .has_line_info = request_.under_sanitizer,
                    .builder = &builder_};
  specialise(workload, target, result);
  return workload;
}

Program TrialRunner::build(const TrialValues& values, const Target& target) const {
  CompileResult ignored;
  return choose_variant(workload_for(values, request_, target, ignored), {}, builder_, ignored).program;
}

void TrialRunner::compile_ahead(const TrialValues& values, const Target& target) const {
  attempt([&] { std::ignore = build(values, target); });
}

RunResult TrialRunner::run(const TrialValues& values, Device& device, bool diagnoses) const {
  const Target& target = device.info().target;
  const RunRequest request = request_for(values, target);
  const RunMode mode{.diagnoses = diagnoses,
                     .is_trial = true,
                     .has_guard_pages = !target.on_host && !request_.under_sanitizer,
                     .is_varied = values.is_varied,
                     .is_large = values.is_large};
  RunResult result = series_.blank_run();
  result.device = device.info();
  result.error = attempt(
      [&] { run_workload(workload_for(values, request, target, result), request, builder_, device, result, mode); });
  return result;
}

}  // namespace kiln
