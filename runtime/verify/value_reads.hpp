// A launcher that reads from the device, as with `item()`, makes a plan that holds for one set of inputs only.
#pragma once

#include "select/workload.hpp"
#include "verify/request.hpp"

namespace kiln {

/// Lets the workload's launchers read values, by running their plans so far. The first read makes the inputs from the
/// request's seed, and from then on the workload has them as it has those from files. The workload must stay in place.
void allow_value_reads(Workload& workload, const VerifyRequest& request, Device& device);

}  // namespace kiln
