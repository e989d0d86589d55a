// Launches that show races and reads of unset memory. The host device can watch every access for them.
#pragma once

#include "verify/diagnosis/experiment.hpp"

namespace kiln {

/// Leaves the outputs of a whole launch, and gives the error for a race if it has one. Unless it `is_thorough`, only
/// the start of a long launch is watched.
std::optional<Error> launch_watching_for_races(GuardedProgram& guarded, const LaunchSetup& setup, bool is_thorough,
                                               Answer& answer);

/// The two accesses of a race, and a read of unset memory that changes this output. There are none on a GPU.
std::optional<Finding> find_located_race(const Experiment& experiment);
std::optional<Finding> find_unset_read(const Experiment& experiment, const std::string& output_name);

std::optional<Finding> find_nondeterminism(const Experiment& experiment, const WrongOutput& failure);

/// Launches with other values in the outputs and temps. `failure` then has poison only where nothing was written.
std::optional<Finding> find_unset_memory(const Experiment& experiment, WrongOutput& failure);

}  // namespace kiln
