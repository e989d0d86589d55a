#pragma once

#include "select/workload.hpp"

namespace kiln {

/// For each chosen case, checks every variant that applies, and times them in turns with the baseline and a copy.
void bench_task(const Workload& workload, Builder& builder, Device& device, const Progress& progress, Series& series);

}  // namespace kiln
