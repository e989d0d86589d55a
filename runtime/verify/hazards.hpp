// Launches in which the host device watches every access.
#pragma once

#include "verify/explain.hpp"

namespace kiln {

/// Launches the program again, and fails if it has a race. Unless that `is_thorough`, only the first blocks of a large
/// launch are watched.
void check_for_races(GuardedProgram& guarded, bool is_thorough, Answer& answer);

/// A race, or else a read of unset memory that changes the wrong output. There are none on a GPU.
std::optional<Finding> find_hazard(const WrongLaunch& launch);

}  // namespace kiln
