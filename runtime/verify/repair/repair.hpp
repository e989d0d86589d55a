// Looks for a small change to a failing variant's own source, or to a grid, that makes it pass. So it needs no view
// into the reference.
#pragma once

#include <deque>

#include "select/workload.hpp"
#include "verify/request.hpp"
#include "verify/result.hpp"

namespace kiln {

/// One shape with one kind of values, on the host device.
struct RepairTrial {
  RepairTrial(VerifyRequest own, const std::function<Workload(const Request&)>& specialise)
      : request(std::move(own)), workload(specialise(request)) {}

  VerifyRequest request;
  Workload workload;  ///< it refers to `request`
};

/// False for a failure that has its line already, or that no small edit could be the cause of.
bool may_have_repair(const VerifyResult& failure);

/// Makes a repair, if there is one that passes every trial, the leading cause of a failure. The variant must fail the
/// first trial, which should be a small one.
void add_repair(const std::deque<RepairTrial>& trials, Builder& builder, Device& host, VerifyResult& failure);

}  // namespace kiln
