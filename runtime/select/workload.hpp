// From a request to the problem that it states.
#pragma once

#include "commands/request.hpp"
#include "commands/result.hpp"
#include "verify/guarded_program.hpp"

namespace kiln {

/// How a task is run, where the commands differ.
struct Regime {
  bool explains = true;    ///< whether a wrong result is diagnosed
  bool is_trial = false;   ///< with more launches, unmapped pages beside the tensors, and no baseline
  bool is_varied = false;  ///< with values that Kiln chose, which may be more than any kernel can handle
};

/// A request with its spec and files read, and then its dims and dtype decided.
struct Workload {
  const Request& request;
  Spec spec;
  std::shared_ptr<const Bundle> bundle;  ///< that the spec came in, if any
  InstanceOptions choices;
  Arrays supplied;  ///< inputs and initial outputs, from files
  Arrays expected;  ///< outputs, from files
  Target target;
  Instance instance;
  std::string device_name;  ///< empty if there is no device, but only a target
  TuningStore tuning;
  Regime regime;

  [[nodiscard]] BuildOptions build_options() const {
    return {target, request.limits,         request.emit == "ptx", bundle ? &bundle->target_for(target) : nullptr,
            true,   request.under_sanitizer};
  }
  [[nodiscard]] TimeLimit launch_limit() const {
    return {request.limits.launch_seconds_on(target.on_host), "--timeout"};
  }
  [[nodiscard]] TimeLimit reference_limit() const { return {request.limits.reference_seconds, "--reference-timeout"}; }
};

Workload read_task(const Request& request, Answer& answer);
/// With a bundle, the target becomes the one that its kernels for this device were planned for.
void aim(Workload& workload, const Target& target);
void specialise(Workload& workload, const Target& target, Result& result);

/// The cases that a command over several should take: those asked for, or else all, unless the request gives a shape of
/// its own. An empty name stands for the spec's defaults.
std::vector<std::string> chosen_cases(const Workload& workload);

/// Adds a program's kernels to a result's list.
void report_kernels(const Program& program, std::vector<KernelReport>& reports);

}  // namespace kiln
