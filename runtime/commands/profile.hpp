#pragma once

#include "commands/engine.hpp"
#include "commands/options.hpp"
#include "measure/profile.hpp"

namespace kiln {

/// A run, and then for each step its time, its resources and its hardware counters, as far as the device has them.
struct ProfileRequest : TimedRequest {
  static constexpr std::string_view name = "profile";
  using Result = ProfileResult;
};

void perform(const ProfileRequest& request, Engine& engine, ProfileResult& result);

/// Gives a timed result its roof and its ceilings.
void measure_ceilings(const Workload& workload, const Sampling& sampling, Device& device, RunResult& result);

}  // namespace kiln
