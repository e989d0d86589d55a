#pragma once

#include "service/executor.hpp"

namespace kiln {

/// Does a job so that a kernel which loses the device, or the worker, costs only its own result: `check` goes on with
/// the next variant, `bench` with the other variants and cases, and `tune` with the next point.
Reply perform_with_recovery(const Job& job, Executor& executor, const Control& control);

}  // namespace kiln
