#pragma once

#include "service/policy.hpp"
#include "service/workers/slots.hpp"

namespace kiln {

/// This machine's workers, for requests from elsewhere: one for each GPU, some for the host device if that is allowed,
/// and some that only compile.
class WorkerPool final : public SharedExecutor {
 public:
  WorkerPool(const std::string& program, Policy policy);

  Reply perform(const Job& job, const Control& control) override;
  [[nodiscard]] DeviceList devices() override { return devices_; }
  [[nodiscard]] int64_t workers_lost() const override;

  /// The device of each slot that a request with no device of its own may get.
  [[nodiscard]] std::vector<DeviceInfo> automatic_devices() const;

 private:
  /// The first device that a request could get. Fails if there is none.
  [[nodiscard]] DeviceInfo resolve(const Job& job) const;
  Reply evaluate(const Job& job, const DeviceInfo& device, const Control& control);
  Reply compile(CompileRequest request, const DeviceInfo& device, const Control& control);
  Reply perform_on(WorkerSlot& slot, const Job& job, const Control& control) const;

  Policy policy_;
  DeviceList devices_;
  WorkerSlots slots_;
};

}  // namespace kiln
