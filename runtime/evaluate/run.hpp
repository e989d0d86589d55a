#pragma once

#include "evaluate/task.hpp"

namespace kiln {

/// The main job: builds a specialised task, launches it, checks it and times it.
void run_task(const Task& task, Builder& builder, Device& device, Result& result);

}  // namespace kiln
