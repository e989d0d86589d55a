#pragma once

#include "evaluate/result.hpp"
#include "evaluate/stage.hpp"

namespace kiln {

/// The pass that timed launches are reset with.
inline constexpr Pass timed_pass{.integer_poison = 0x5a};

/// Times stages that have each run once, taking turns so that they share any drift in the GPU's clocks. It fills in
/// each one's cost, and leaves the outputs of its last timed launch on the stage.
void measure(const std::vector<std::pair<Stage*, Cost*>>& contenders);

}  // namespace kiln
