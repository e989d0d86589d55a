#pragma once

#include "measure/request.hpp"
#include "measure/result.hpp"
#include "verify/guarded_program.hpp"

namespace kiln {

/// What ends the message of a failure that only a timed launch showed.
inline constexpr std::string_view in_timed_launch = "; this was in a timed launch, after the first launch had passed";

/// A program's launches and memory, without a time.
Cost cost_of(const std::string& variant, GuardedProgram& guarded);

/// Sets the least time that the device could take for the result's work, and warns if it was timed as taking less.
void check_plausibility(const Device& device, RunResult& result);

/// Programs that have each run once, and where their costs go.
using ProgramsToTime = std::vector<std::pair<GuardedProgram*, Cost*>>;

/// Times the programs in turns, so that they share any drift in the GPU's clocks. Each is reset with `later_launch`,
/// and is left with the outputs of its last launch. After a failure, `running` says whose it was.
void measure(const ProgramsToTime& to_time, const Sampling& sampling, const GuardedProgram** running = nullptr);

}  // namespace kiln
