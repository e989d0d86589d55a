#include "commands/series.hpp"
#include "base/clock.hpp"
#include "measure/ceilings.hpp"
#include "select/selection.hpp"
#include "verify/value_reads.hpp"

namespace kiln {

void run_series(const TimedRequest& request, Engine& engine, FileLock::Mode mode, SeriesResult& series,
                const std::function<void(const Workload&, Device&)>& work) {
  Workload workload = read_workload(request, series);
  Device& device = engine.device_for(workload, series);
  const Stopwatch waiting;
  const auto held = engine.lock(device.info(), mode, series);
  series.waited_seconds = waiting.seconds();
  work(workload, device);
  if (request.measures_roof) measure_roofs(series.runs, device, workload.reference_rules());
}

Options options_of(CasesRequest& request) {
  return without(options_of(static_cast<TimedRequest&>(request)), {"--case", "--expect", "--no-check"}) +
         Options{{"--case", "cases", &request.cases, "Some of the spec's cases, in place of all"}};
}

void for_each_case(const Workload& workload, const CasesRequest& request, Device& device, SeriesResult& series,
                   const std::function<void(const Workload&, const RunResult&, size_t, size_t)>& visit) {
  if (!device.can_time()) {
    fail(Status::unsupported, {}, "this needs a GPU: the host device checks kernels, and cannot time them");
  }
  const std::vector<std::string> cases = chosen_cases(workload, request.cases);
  for (size_t i = 0; i < cases.size() && !device.is_lost(); ++i) {
    Workload shaped = workload;
    RunResult blank = series.blank_run();
    blank.case_name = shaped.choices.case_name = cases[i];
    blank.error = attempt([&] {
      specialise(shaped, device.info().target, blank);
      allow_value_reads(shaped, request, device);
      // Such a launcher fixes the inputs, and must do so before any are made.
      for (const VariantSpec* variant : requested_variants(shaped)) {
        attempt([&] {
          std::ignore = shaped.plan(
              variant->plan, {.params = resolve_params(*variant, shaped.instance, shaped.instance.param_settings)});
        });
      }
      visit(shaped, blank, i, cases.size());
    });
    if (blank.error) series.runs.push_back(blank);
    if (!series.error) series.error = blank.error;
  }
}

}  // namespace kiln
