// What the commands that make several runs share.
#pragma once

#include "commands/engine.hpp"
#include "commands/options.hpp"
#include "measure/result.hpp"

namespace kiln {

/// Its error is the first that counts against the command.
struct SeriesResult : Answer {
  std::vector<RunResult> runs;
  double waited_seconds = 0;  ///< for other processes to finish with the GPU

  /// A run of this spec on this device, with nothing in it yet.
  [[nodiscard]] RunResult blank_run() const { return as_run(Answer{.spec = spec, .device = device}); }

  KILN_FIELDS_AFTER(Answer, runs, waited_seconds)
};

/// Reads the request's spec, opens its device and holds that device's lock during `work`.
void run_series(const TimedRequest& request, Engine& engine, FileLock::Mode mode, SeriesResult& series,
                const std::function<void(const Workload&, Device&)>& work);

/// A request to time several of a spec's cases.
struct CasesRequest : TimedRequest {
  std::vector<std::string> cases;

  KILN_FIELDS_AFTER(TimedRequest, cases)
};

Options options_of(CasesRequest& request);

/// Specialises the workload for each chosen case in turn, and calls `visit(workload, blank, index, count)`. A case's
/// failure becomes a run of the series, and the series' error if that is its first. A lost device ends the series.
void for_each_case(const Workload& workload, const CasesRequest& request, Device& device, SeriesResult& series,
                   const std::function<void(const Workload&, const RunResult&, size_t, size_t)>& visit);

}  // namespace kiln
