#pragma once

#include "commands/engine.hpp"
#include "commands/options.hpp"
#include "measure/result.hpp"
#include "verify/input_source.hpp"

namespace kiln {

/// Specialises, compiles or reuses, launches, checks and times.
struct RunRequest : TimedRequest {
  static constexpr std::string_view name = "run";
  using Result = RunResult;

  bool time = true;
  std::string output_dir;

  KILN_FIELDS_AFTER(TimedRequest, time, output_dir)
};

Options options_of(RunRequest& request);
void perform(const RunRequest& request, Engine& engine, RunResult& result);

/// How a run that is part of another command differs from a plain one.
struct RunMode {
  bool diagnoses = true;
  bool is_trial = false;         ///< with more launches and no baseline
  bool has_guard_pages = false;  ///< unmapped pages beside the tensors
  bool is_varied = false;        ///< with values that Kiln chose, which may be more than any kernel can handle
  bool is_large = false;         ///< with a shape that Kiln chose for its size
  /// Is given the program once it has passed, still loaded.
  std::function<void(const Program&, GuardedProgram&, InputSource&)> then;
};

/// Reads the request's spec, opens its device and specialises for it. It holds that device's lock during `work`.
void run_single(const Request& request, Engine& engine, FileLock::Mode mode, RunResult& result,
                const std::function<void(const Workload&, Device&)>& work);

/// Builds a specialised workload, launches it, checks it and times it.
void run_workload(const Workload& workload, const RunRequest& request, Builder& builder, Device& device,
                  RunResult& result, const RunMode& mode = {});

}  // namespace kiln
