#include "measure/timing.hpp"

#include <algorithm>

#include "base/quantile.hpp"

namespace kiln {
namespace {

constexpr double warm_up_share = 0.1;
constexpr size_t fewest_samples = 5;
constexpr size_t most_samples = 201;

struct Sampler {
  GuardedProgram* guarded;
  std::unique_ptr<Timer> timer;
  std::vector<double> samples;

  void sample(bool warm_l2) {
    guarded->within_limit(later_launch, [&](const Stream& stream) {
      // The other samplers have had the cache since this one's last turn.
      if (warm_l2) {
        guarded->reset(later_launch);
        timer->time_once(false, stream);
      }
      guarded->reset(later_launch);
      samples.push_back(timer->time_once(!warm_l2, stream));
    });
  }
};

}  // namespace

Cost cost_of(const std::string& variant, GuardedProgram& guarded) {
  return {variant, guarded.bound().operation_count(), guarded.peak_bytes()};
}

void check_plausibility(const Device& device, RunResult& result) {
  const std::optional<Peaks> peaks = device.peaks();
  if (!peaks || result.time() == nullptr) return;
  // Stores may still be in L2 at the end, and when that is warm, loads may find their data there too.
  const double cached = static_cast<double>(peaks->l2_bytes) * (result.time()->warm_l2 ? 2 : 1);
  const double moving = std::max(result.bytes - cached, 0.0) / peaks->dram_bytes_per_s;
  const double computing = result.flops.value_or(0) / peaks->flop_per_s;
  result.physical_floor_us = 1e6 * std::max(moving, computing);
  if (!result.is_implausible()) return;
  result.warn(kiln::format(
      "the time is implausible: this card needs at least {:.1f} us {}, so either the variant does less "
      "than the problem asks or 'work' overstates it",
      *result.physical_floor_us, moving > computing ? "to move the spec's bytes" : "for the spec's FLOPs"));
}

void measure(const ProgramsToTime& to_time, const Sampling& sampling, const GuardedProgram** running) {
  std::vector<Sampler> samplers;
  for (const auto& [guarded, cost] : to_time) {
    BoundProgram& bound = guarded->bound();
    // A library step is many launches, whose gaps a graph closes. A lone kernel has none.
    const auto work = [&bound](const Stream& stream) { bound.enqueue(stream); };
    samplers.push_back({guarded, guarded->device().make_timer(work, !bound.is_single_launch())});
  }
  const auto sample_until = [&](double seconds, size_t fewest) {
    for (Sampler& sampler : samplers) sampler.samples.clear();
    const Deadline deadline(seconds);
    for (size_t taken = 0; taken < fewest || (taken < most_samples && !deadline.passed()); ++taken) {
      for (Sampler& sampler : samplers) {
        if (running != nullptr) *running = sampler.guarded;
        sampler.sample(sampling.warm_l2);
      }
    }
  };
  sample_until(warm_up_share * sampling.seconds, 1);
  sample_until(sampling.seconds, fewest_samples);

  for (size_t i = 0; i < samplers.size(); ++i) {
    const std::vector<double>& samples = samplers[i].samples;
    Cost& cost = *to_time[i].second;
    const std::optional<int64_t> nodes = samplers[i].timer->graph_nodes();
    cost.launches = nodes.value_or(cost.launches);
    cost.time = {.median_us = quantile(samples, 0.5),
                 .p10_us = quantile(samples, 0.1),
                 .p90_us = quantile(samples, 0.9),
                 .samples = std::ssize(samples),
                 .as_graph = nodes.has_value(),
                 .warm_l2 = sampling.warm_l2};
  }
}

}  // namespace kiln
