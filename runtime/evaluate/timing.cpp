#include "evaluate/timing.hpp"

#include <algorithm>
#include <cmath>

namespace kiln {
namespace {

constexpr double warm_up_seconds = 0.025;
constexpr double sampling_seconds = 0.25;
constexpr size_t fewest_samples = 5;
constexpr size_t most_samples = 201;

struct Lane {
  Stage* stage;
  std::unique_ptr<Timer> timer;
  std::vector<double> samples;

  void sample() {
    stage->within_limit(timed_pass, [&](const Queue& queue) {
      samples.push_back(timer->time_once([&] { stage->reset(timed_pass); }, queue));
    });
  }
};

double quantile(const std::vector<double>& sorted, double share) {
  return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

}  // namespace

void measure(const std::vector<std::pair<Stage*, Cost*>>& contenders) {
  std::vector<Lane> lanes;
  for (const auto& [stage, cost] : contenders) {
    BoundProgram& bound = stage->bound();
    // A library step is many launches, whose gaps a graph closes. A lone kernel has none.
    const auto work = [&bound](const Queue& queue) { bound.enqueue(queue); };
    lanes.push_back({stage, stage->device().make_timer(work, !bound.is_single_launch())});
  }
  const auto sample_until = [&](double seconds, size_t fewest) {
    for (Lane& lane : lanes) lane.samples.clear();
    const Deadline deadline(seconds);
    for (size_t taken = 0; taken < fewest || (taken < most_samples && !deadline.passed()); ++taken) {
      for (Lane& lane : lanes) lane.sample();
    }
  };
  sample_until(warm_up_seconds, 1);
  sample_until(sampling_seconds, fewest_samples);

  for (size_t i = 0; i < lanes.size(); ++i) {
    std::vector<double>& samples = lanes[i].samples;
    std::ranges::sort(samples);
    Cost& cost = *contenders[i].second;
    const std::optional<int64_t> nodes = lanes[i].timer->graph_nodes();
    cost.launches = nodes.value_or(cost.launches);
    cost.time = {.median_us = quantile(samples, 0.5),
                 .p10_us = quantile(samples, 0.1),
                 .p90_us = quantile(samples, 0.9),
                 .samples = std::ssize(samples),
                 .as_graph = nodes.has_value()};
  }
}

}  // namespace kiln
