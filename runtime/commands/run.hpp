#pragma once

#include "select/workload.hpp"

namespace kiln {

/// Is given a program that has passed, still on its stage.
using AfterRun = std::function<void(const Program&, GuardedProgram&)>;

/// The main job: builds a specialised task, launches it, checks it and times it.
void run_task(const Workload& workload, Builder& builder, Device& device, Result& result, const AfterRun& then = {});

}  // namespace kiln
