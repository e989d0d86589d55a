#pragma once

#include "capi/session.hpp"
#include "select/workload.hpp"

namespace kiln {

/// A spec on a session's device, with the kernels that its specialisations share. Thread-safe.
class LoadedSpec {
 public:
  LoadedSpec(std::shared_ptr<Session> session, OpenedSpec opened);

  /// Reads no file for a kernel that is in use already. Without `may_compile`, one that is not cached is `unsupported`.
  LoadedKernels kernels(std::span<const KernelSource> sources, bool may_compile);

  /// The tuning records that suit an instance's dtype.
  [[nodiscard]] std::vector<Named<TuningRecord>> records_for(const Instance& instance) const;

  [[nodiscard]] Session& session() const { return *session_; }
  [[nodiscard]] const Workload& workload() const { return workload_; }
  [[nodiscard]] const Spec& spec() const { return workload_.spec; }
  [[nodiscard]] const Target& target() const { return workload_.target; }
  [[nodiscard]] const Target& card() const { return workload_.card; }
  [[nodiscard]] const Limits& limits() const { return request_.limits; }

 private:
  std::shared_ptr<Session> session_;
  Request request_;
  Workload workload_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const LoadedKernel>> in_use_;  ///< by identity
};

}  // namespace kiln
