#pragma once

#include "select/workload.hpp"

namespace kiln {

/// A check, and if that passes, a run on yet other inputs that is timed beside the baseline and the ceilings.
void submit_task(const Workload& workload, Builder& builder, Device& device, const Progress& progress, Series& series);

}  // namespace kiln
