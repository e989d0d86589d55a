#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "measure/bottleneck.hpp"
#include "report/layout.hpp"
#include "report/text_parts.hpp"

namespace kiln {
namespace {

constexpr size_t listed_stalls = 3;

/// "L1 hits 40%, L2 hits 75%", without the figures that the GPU lacks.
std::string known_figures(std::initializer_list<std::pair<const char*, double>> figures) {
  std::vector<std::string> parts;
  for (const auto& [pattern, value] : figures) {
    if (std::isfinite(value)) parts.push_back(kiln::format(fmt::runtime(pattern), value));
  }
  return parts.empty() ? "unknown" : join(parts);
}

void add_kernel_figures(std::string& text, const StepProfile::KernelFigures& kernel) {
  const auto& [geometry, resources, occupancy] = kernel;
  add_rows(text, "launch", {kiln::format("grid {}, block {}", to_string(geometry.grid), to_string(geometry.block))});
  add_rows(text, "resources",
           {kiln::format("{} registers, {} shared, {} spilled", resources.registers,
                         format_bytes(resources.shared_bytes + geometry.shared_bytes),
                         format_bytes(resources.spill_bytes))});
  add_rows(text, "occupancy",
           {kiln::format("at most {:.0f}%, {} an SM{}", occupancy.percent, count_of(occupancy.blocks, "block"),
                         occupancy.limit.empty() ? "" : ", held by " + occupancy.limit)});
}

void add_counters(std::string& text, const Counters& counters) {
  add_rows(text, "compute",
           {known_figures({{"{:.1f}% of the peak", counters.compute_percent},
                           {"achieved occupancy {:.1f}%", counters.occupancy_percent}})});
  add_rows(text, "memory",
           {known_figures({{"DRAM {:.1f} GB/s", counters.dram_gb_per_s()},
                           {"{:.0f}% of it writes", 100 * counters.dram_written_bytes / counters.dram_bytes},
                           {"{:.1f}% of the peak", counters.dram_percent},
                           {"L1 hits {:.0f}%", counters.l1_hit_percent},
                           {"L2 hits {:.0f}%", counters.l2_hit_percent}}),
            "sectors a request: " + known_figures({{"{:.1f} for loads", counters.load_sectors_per_request},
                                                   {"{:.1f} for stores", counters.store_sectors_per_request}})});
  std::vector<std::string> stalls;
  for (const auto& [reason, percent] :
       std::span(counters.stalls).first(std::min(listed_stalls, counters.stalls.size()))) {
    stalls.push_back(kiln::format("{:.0f}% {}: waiting for {}", percent, reason, describe_stall(reason)));
  }
  add_rows(text, "stalls", stalls);
}

void add_whole(std::string& text, const RunResult& result, const Profile& profile) {
  std::vector<std::string> rows;
  if (const auto intensity = result.intensity()) rows.push_back(kiln::format("{:.3g} FLOPs a byte", *intensity));
  if (const auto& roof = result.roof) {
    rows.push_back(kiln::format("the ridge is at {:.3g} FLOPs a byte: {:.0f} GFLOP/s over {:.0f} GB/s", roof->ridge(),
                                roof->gflop_per_s, roof->gb_per_s));
  }
  add_rows(text, "intensity", rows);
  add_score(text, result);
  if (!profile.bottleneck.empty()) add_rows(text, "limit", {profile.bottleneck});
  if (!profile.why_no_counters.empty()) add_rows(text, "counters", {"not read: " + profile.why_no_counters});
}

}  // namespace

void add_score(std::string& text, const RunResult& result) {
  if (const auto floor = result.floor()) {
    add_rows(text, "score",
             {kiln::format("{:.0f}% of the speed of light, which is {} for {}", 100 * floor->share,
                           format_time(floor->microseconds),
                           floor->is_compute ? "its FLOPs at cuBLAS's rate" : "a copy of its bytes")});
  }
}

void add_profile(std::string& text, const ProfileResult& result) {
  if (!result.profile) return;
  add_whole(text, result, *result.profile);
  for (const StepProfile& step : result.profile->steps) {
    text += kiln::format("{}  {}\n", step.name, to_string(step.where));
    std::string launches =
        step.kernel ? count_of(step.launches, "launch", "launches") : count_of(step.launches, "call");
    if (step.counters && step.counters->kernels > 1) launches += kiln::format(" of {} kernels", step.counters->kernels);
    add_rows(text, step.microseconds ? "time" : "ran",
             {step.microseconds ? kiln::format("{} in {}", format_time(*step.microseconds), launches) : launches});
    if (step.kernel) add_kernel_figures(text, *step.kernel);
    if (step.counters) add_counters(text, *step.counters);
    if (!step.bottleneck.empty() && step.bottleneck != result.profile->bottleneck)
      add_rows(text, "limit", {step.bottleneck});
  }
}

}  // namespace kiln
