#pragma once

#include "commands/check.hpp"
#include "commands/run.hpp"
#include "verify/trials.hpp"

namespace kiln {

/// Compiles and runs one trial of a check. A check on a GPU also runs some of its trials on the host device.
class TrialRunner {
 public:
  TrialRunner(const Workload& workload, const CheckRequest& request, Builder& builder, const CheckResult& series)
      : workload_(workload), request_(request), builder_(builder), series_(series) {}

  [[nodiscard]] RunRequest request_for(const TrialValues& values, const Target& target) const;
  /// `request` must outlive it.
  Workload workload_for(const TrialValues& values, const Request& request, const Target& target,
                        CompileResult& result) const;
  [[nodiscard]] Program build(const TrialValues& values, const Target& target) const;
  /// Only to fill the cache: whatever goes wrong goes wrong again in its turn.
  void compile_ahead(const TrialValues& values, const Target& target) const;
  RunResult run(const TrialValues& values, Device& device, bool diagnoses) const;

 private:
  const Workload& workload_;
  const CheckRequest& request_;
  Builder& builder_;
  const CheckResult& series_;
};

}  // namespace kiln
