#include "commands/submit.hpp"

#include "commands/check.hpp"
#include "commands/profile.hpp"
#include "commands/run.hpp"
#include "os/embedded.hpp"

namespace kiln {
namespace {

bool has_bundled_source(const BuiltKernel& kernel) {
  return std::ranges::any_of(kernel.map.starts, [](const Named<Location>& start) {
    return start.value.file.starts_with(embedded_path("")) && !is_bundled_helper(start.value);
  });
}

std::vector<std::string> flags_for(const Program& program, const RunResult& run, const std::vector<Check>& checks) {
  std::vector<std::string> flags;
  const auto flag = [&](const char* name, bool holds) {
    if (holds) flags.emplace_back(name);
  };
  flag("untimed", run.time() == nullptr);
  flag("implausible", run.is_implausible());
  flag("slower_than_baseline", run.speedup().value_or(1) < 1);
  flag("library_calls", std::ranges::any_of(program.plan.steps, is_library_call));
  flag("bundled_kernel", std::ranges::any_of(program.kernels, has_bundled_source));
  flag("reads_device", program.plan.reads_values);
  flag("spills", std::ranges::any_of(run.kernels, [](auto& kernel) { return kernel.resources.spill_bytes > 0; }));
  flag("trials_skipped",
       std::ranges::any_of(checks, [](auto& check) { return !check.skipped.empty() || check.passed == 0; }));
  return flags;
}

}  // namespace

Options options_of(SubmitRequest& request) {
  return without(options_of(static_cast<Request&>(request)), {"--variant", "--input", "--expect", "--no-tuning"});
}

void perform(const SubmitRequest& request, Engine& engine, SubmitResult& result) {
  run_series(request, engine, FileLock::Mode::exclusive, result, [&](Workload workload, Device& device) {
    check_workload(workload, request, engine, device, result);
    if (result.error) return;
    RunResult& run = result.submission.emplace(Submission{result.blank_run()}).run;
    const auto score = [&](const Program& program, GuardedProgram&, InputSource&) {
      if (run.time() != nullptr) measure_ceilings(workload, request.sampling, device, run);
      result.submission->flags = flags_for(program, run, result.checks);
    };
    result.error = run.error = attempt([&] {
      specialise(workload, device.info().target, run);
      run_workload(workload, RunRequest{static_cast<const TimedRequest&>(request)}, engine.builder(), device, run,
                   {.then = score});
    });
  });
}

}  // namespace kiln
