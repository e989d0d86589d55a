#pragma once

#include "evaluate/task.hpp"

namespace kiln {

/// Gives a timed result its roof and its ceilings.
void measure_ceilings(const Task& task, Device& device, Result& result);

/// A run, and then for each step its time, its resources and its hardware counters, as far as the device has them.
void profile_task(const Task& task, Builder& builder, Device& device, Result& result);

}  // namespace kiln
