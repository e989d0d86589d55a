// Launches in which the host device watches every access.
#pragma once

#include "verify/diagnosis/experiment.hpp"

namespace kiln {

/// Launches the program again, and fails if it has a race. Unless that `is_thorough`, only the first blocks of a large
/// launch are watched.
void check_for_races(GuardedProgram& guarded, bool is_thorough, Answer& answer);

/// The two accesses of a race, and a read of unset memory that changes this output. There are none on a GPU.
std::optional<Finding> find_located_race(const Experiment& experiment);
std::optional<Finding> find_unset_read(const Experiment& experiment, const std::string& output_name);

}  // namespace kiln
