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

std::vector<std::string> flags_for(const Program& program, const Result& run, const std::vector<Check>& checks) {
  std::vector<std::string> flags;
  const auto flag = [&](const char* name, bool holds) {
    if (holds) flags.emplace_back(name);
  };
  flag("untimed", run.time() == nullptr);
  flag("implausible", run.is_implausible());
  flag("slower_than_baseline", run.speedup().value_or(1) < 1);
  flag("library_calls", std::ranges::any_of(program.plan.steps, is_library_call));
  flag("bundled_kernel", std::ranges::any_of(program.kernels, has_bundled_source));
  flag("spills", std::ranges::any_of(run.kernels, [](auto& kernel) { return kernel.resources.spill_bytes > 0; }));
  flag("trials_skipped",
       std::ranges::any_of(checks, [](auto& check) { return !check.skipped.empty() || check.passed == 0; }));
  return flags;
}

}  // namespace

void submit_task(const Workload& workload, Builder& builder, Device& device, const Progress& progress, Series& series) {
  check_task(workload, builder, device, progress, series);
  if (series.error) return;

  Workload shaped = workload;
  Result& run = series.submission.emplace(Submission{{{.spec = series.spec, .device = series.device}}}).run;
  series.error = run.error = attempt([&] {
    specialise(shaped, device.info().target, run);
    run_task(shaped, builder, device, run, [&](const Program& program, GuardedProgram&) {
      if (run.time() != nullptr) measure_ceilings(shaped, device, run);
      series.submission->flags = flags_for(program, run, series.checks);
    });
  });
}

}  // namespace kiln
