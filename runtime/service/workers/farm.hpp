#pragma once

#include "service/policy.hpp"
#include "service/workers/lanes.hpp"

namespace kiln {

/// This machine's workers, for requests from elsewhere: one for each GPU, some for the host device if that is allowed,
/// and some that only compile.
class Farm final : public Fleet {
 public:
  Farm(const std::string& program, Policy policy);

  Reply perform(const Job& job, const Control& control) override;
  [[nodiscard]] DeviceList devices() override { return devices_; }
  [[nodiscard]] int64_t workers_lost() const override;

  /// The device of each lane that a request with no device of its own may get.
  [[nodiscard]] std::vector<DeviceInfo> automatic_lanes() const;

 private:
  /// The first device that a request could get. Fails if there is none.
  [[nodiscard]] DeviceInfo resolve(const Job& job) const;
  Reply evaluate(const Job& job, const DeviceInfo& device, const Control& control);
  Reply compile(const Job& job, const DeviceInfo& device, const Control& control);
  Reply perform_on(Lane& lane, const Job& job, const Control& control) const;

  Policy policy_;
  DeviceList devices_;
  Lanes lanes_;
};

}  // namespace kiln
