#pragma once

#include "plan/plan.hpp"

namespace kiln {

/// Calls `visit` with each field of a recorded step that holds a tensor's index.
void for_each_tensor(Step& step, const std::function<void(size_t&)>& visit);

/// Lets the temps that a record has added to `before` share memory once they are dead, as PyTorch's caching allocator
/// does, and drops those that no step uses. One that a kernel of the user's sees keeps its poison and its own name.
void share_temps(Plan& plan, const Plan& before);

}  // namespace kiln
