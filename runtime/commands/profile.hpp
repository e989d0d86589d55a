#pragma once

#include "select/workload.hpp"

namespace kiln {

/// Gives a timed result its roof and its ceilings.
void measure_ceilings(const Workload& workload, Device& device, Result& result);

/// A run, and then for each step its time, its resources and its hardware counters, as far as the device has them.
void profile_task(const Workload& workload, Builder& builder, Device& device, Result& result);

}  // namespace kiln
