#pragma once

#include "select/workload.hpp"

namespace kiln {

/// For each chosen case, searches the variants and their `tune` values within the budget, and records what it finds.
void tune_task(const Workload& workload, Builder& builder, Device& device, const Progress& progress, Series& series);

}  // namespace kiln
