#pragma once

#include "select/workload.hpp"

namespace kiln {

/// Runs each requested variant on many shapes and values, up to its first failure, which is then shrunk.
void check_task(const Workload& workload, Builder& builder, Device& device, const Progress& progress, Series& series);

}  // namespace kiln
