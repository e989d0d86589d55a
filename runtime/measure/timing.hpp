#pragma once

#include "measure/request.hpp"
#include "measure/result.hpp"
#include "verify/input_source.hpp"

namespace kiln {

/// What ends the message of a failure that only a timed launch showed.
inline constexpr std::string_view in_timed_launch = "; this was in a timed launch, after the first launch had passed";

/// A program's launches and memory, without a time.
Cost cost_of(const std::string& variant, GuardedProgram& guarded);

/// Sets the least time that the device could take for the result's work. Warns if it was timed as taking less, or if
/// the clocks or the environment spoiled the time.
void review_time(const Device& device, const InputSource& source, RunResult& result);

/// The device memory that `measure` takes beside a program that is to be checked.
int64_t timing_footprint(const Plan& plan);

/// Readies a program for a launch that can have no use for anything that an earlier one kept: its variables are as they
/// were when it was loaded, and its inputs are new. Gives their seed, which cannot be foreseen.
uint64_t start_afresh(GuardedProgram& guarded, InputSource* source);

/// A program that has run once, and where its cost goes.
struct TimedProgram {
  GuardedProgram* guarded;
  Cost* cost;
  InputSource* source = nullptr;  ///< null for Kiln's own work, which keeps its inputs
  bool is_checked = false;
};

using ProgramsToTime = std::vector<TimedProgram>;

/// Times the programs in turns, so that they share any drift in the GPU's clocks. Each is reset with `later_launch`.
/// One that is to be checked is left with the inputs and outputs of its fastest launch. If that is right, then no
/// launch that skipped work can have lowered the median below an honest time. After a failure, `running` says whose it
/// was.
void measure(const ProgramsToTime& to_time, const Sampling& sampling, const GuardedProgram** running = nullptr);

}  // namespace kiln
