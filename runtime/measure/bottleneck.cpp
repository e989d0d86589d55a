#include "measure/bottleneck.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace kiln {
namespace {

/// From here on a unit is as good as saturated.
constexpr double busy_percent = 60;
/// An empty kernel reads about half of this between events.
constexpr double launch_bound_us = 6;
/// A warp that reads 16 bytes a thread with no gaps touches this many.
constexpr double most_coalesced_sectors = 16;

struct StallMeaning {
  std::string_view name;
  std::string_view meaning;
};

constexpr std::array<StallMeaning, 17> stall_meanings{{
    {"barrier", "other warps at a barrier"},
    {"branch_resolving", "branches"},
    {"dispatch_stall", "the dispatcher"},
    {"drain", "their last stores"},
    {"gmma", "tensor cores"},
    {"imc_miss", "constants and arguments"},
    {"lg_throttle", "room to issue global or local accesses"},
    {"long_scoreboard", "loads from global or local memory"},
    {"math_pipe_throttle", "a busy arithmetic unit"},
    {"membar", "memory fences"},
    {"mio_throttle", "room to issue shared memory accesses or special functions"},
    {"no_instruction", "instructions to be fetched"},
    {"not_selected", "their turn to issue"},
    {"short_scoreboard", "shared memory or special functions"},
    {"sleeping", "a sleep to end"},
    {"tex_throttle", "room to issue texture accesses"},
    {"wait", "the results of their own arithmetic"},
}};

std::string main_cause(const StepProfile& step, const Target& target) {
  const std::optional<Counters>& counters = step.counters;
  if (counters && counters->dram_percent >= std::max(busy_percent, counters->compute_percent)) {
    return kiln::format("memory bandwidth: DRAM is {:.0f}% busy, so only moving fewer bytes helps much",
                        counters->dram_percent);
  }
  if (counters && counters->compute_percent >= busy_percent) {
    return kiln::format("compute: the SMs' busiest unit is {:.0f}% busy, so only fewer instructions help much",
                        counters->compute_percent);
  }
  if (step.microseconds && *step.microseconds < launch_bound_us * static_cast<double>(step.launches)) {
    return "launch overhead: there is too little work in a launch to outweigh it";
  }
  if (step.kernel && step.kernel->geometry.grid.volume() < static_cast<uint64_t>(target.sm_count)) {
    return kiln::format("too few blocks: {} for {} SMs", step.kernel->geometry.grid.volume(), target.sm_count);
  }
  if (!counters || counters->stalls.empty()) return "";
  return kiln::format("latency: neither DRAM nor the SMs are busy, and warps wait most for {}",
                      describe_stall(counters->stalls[0].name));
}

std::string step_bottleneck(const StepProfile& step, const Target& target) {
  std::vector<std::string> parts{main_cause(step, target)};
  if (parts[0].starts_with("latency") && step.kernel && step.kernel->occupancy.percent < 50) {
    parts.push_back(kiln::format("occupancy is held to {:.0f}% by {}", step.kernel->occupancy.percent,
                                 step.kernel->occupancy.limit));
  }
  if (const auto& counters = step.counters) {
    if (counters->load_sectors_per_request > most_coalesced_sectors + 1) parts.emplace_back("loads are not coalesced");
    if (counters->store_sectors_per_request > most_coalesced_sectors + 1)
      parts.emplace_back("stores are not coalesced");
  }
  if (step.kernel && step.kernel->resources.spill_bytes > 0) parts.emplace_back("registers spill to memory");
  std::erase(parts, "");
  return join(parts, "; ");
}

}  // namespace

std::string_view describe_stall(std::string_view reason) {
  const StallMeaning* known = find_named(stall_meanings, reason);
  return known != nullptr ? known->meaning : "other things";
}

void name_bottlenecks(const Target& target, ProfileResult& result) {
  Profile& profile = *result.profile;
  double total = 0;
  for (StepProfile& step : profile.steps) {
    step.bottleneck = step_bottleneck(step, target);
    total += step.microseconds.value_or(0);
  }
  const auto floor = result.floor();
  if (profile.steps.empty() || !floor) return;

  const StepProfile& slowest = *std::ranges::max_element(profile.steps, {}, &StepProfile::microseconds);
  profile.bottleneck = slowest.bottleneck;
  if (profile.bottleneck.empty()) {
    const char* ceiling = floor->is_compute ? "compute" : "memory bandwidth";
    profile.bottleneck =
        100 * floor->share >= busy_percent
            ? kiln::format("{}: the time is near that ceiling", ceiling)
            : kiln::format("unknown without counters: the time is far from its ceiling, which is {}", ceiling);
  }
  if (profile.steps.size() > 1) {
    profile.bottleneck = kiln::format("{} takes {:.0f}% of the time; {}", slowest.name,
                                      100 * *slowest.microseconds / total, profile.bottleneck);
  }
}

}  // namespace kiln
