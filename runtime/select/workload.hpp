// From a request to the problem that it states.
#pragma once

#include "execute/program.hpp"
#include "select/request.hpp"
#include "select/result.hpp"
#include "tensor/array.hpp"
#include "trace/tracer.hpp"

namespace kiln {

/// A request with its spec and files read, and then its dims and dtype decided.
struct Workload {
  const Request& request;
  Spec spec;
  std::shared_ptr<const Bundle> bundle;  ///< that the spec came in, if any
  InstanceOptions choices;
  Arrays supplied;  ///< inputs and initial outputs, from files
  Arrays expected;  ///< outputs, from files
  Target target;    ///< what plans are made for: a bundle's own figures, if there is one
  Target card;      ///< what launches must fit
  Instance instance;
  std::string device_name;  ///< empty if there is no device, but only a target
  TuningStore tuning;
  bool keeps_ptx = false;
  bool has_line_info = false;  ///< for compute-sanitizer
  Builder* builder = nullptr;  ///< for launchers; set before anything is planned
  ValueReader read_values;     ///< for a launcher that reads from the device

  /// Plans for its own instance, or for another, running any launchers.
  [[nodiscard]] Plan plan(const PlanSpec& steps, PlanOptions options, const Instance* other = nullptr) const;
  [[nodiscard]] BuildOptions build_options() const {
    return {bundle ? card : target, request.limits,  keeps_ptx, bundle ? &bundle->target_for(target) : nullptr, true,
            has_line_info,          request.compiler};
  }
  [[nodiscard]] LaunchRules launch_rules() const {
    return {{request.limits.launch_seconds_on(target.on_host), "--timeout"}, request.allows_early_returns};
  }
  [[nodiscard]] LaunchRules reference_rules() const {
    return {{request.limits.reference_seconds, "--reference-timeout"}, request.allows_early_returns};
  }
};

Workload read_workload(const Request& request, Answer& answer);
/// With a bundle, the target becomes the one that its kernels for this device were planned for.
void set_target(Workload& workload, const Target& target);
void specialise(Workload& workload, const Target& target, CompileResult& result);

/// The cases that a command over several should take: those asked for, or else all, unless the request gives a shape of
/// its own. An empty name stands for the spec's defaults.
std::vector<std::string> chosen_cases(const Workload& workload, const std::vector<std::string>& asked);

/// Adds a program's kernels to a result's list.
void report_kernels(const Program& program, std::vector<KernelReport>& reports);

}  // namespace kiln
