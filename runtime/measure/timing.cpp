#include "measure/timing.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "base/quantile.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

constexpr double warm_up_share = 0.1;
constexpr size_t fewest_samples = 5;
constexpr size_t most_samples = 201;
/// Clocks say nothing about sampling that is shorter than this.
constexpr double least_clocked_seconds = 0.01;

/// What the fastest launch so far started from, and what it left.
class FastestLaunch {
 public:
  FastestLaunch(GuardedProgram& guarded, InputSource& source)
      : guarded_(guarded),
        source_(source),
        varied_(source.can_vary() ? source.generated() : std::vector<std::string>{}),
        before_(guarded.device(), destinations()),
        after_(guarded.device(), inputs_and_outputs()) {}

  /// Call it straight after a launch.
  void consider(double microseconds, uint64_t seed) {
    if (microseconds > least_) return;
    least_ = microseconds;
    after_.save();
    // The launch may have altered its inputs.
    if (!varied_.empty()) source_.reload(guarded_, seed);
    before_.save();
  }

  void restore() const {
    before_.restore();
    guarded_.read_back(varied_);
    after_.restore();
    guarded_.device().wait({});
  }

 private:
  [[nodiscard]] std::vector<Region> destinations() const {
    std::vector<Region> regions;
    for (const std::string& name : varied_) regions.push_back(guarded_.destination(name));
    return regions;
  }

  [[nodiscard]] std::vector<Region> inputs_and_outputs() const {
    std::vector<Region> regions;
    for (const Tensor& tensor : guarded_.plan().tensors) {
      if (tensor.role != Role::temp || raises_errors(tensor)) regions.push_back(guarded_.region(tensor.name));
    }
    return regions;
  }

  [[nodiscard]] bool raises_errors(const Tensor& tensor) const {
    const Plan& plan = guarded_.plan();
    return std::ranges::any_of(plan.errors, [&](auto& error) { return &plan.tensors[error.flags.tensor] == &tensor; });
  }

  GuardedProgram& guarded_;
  InputSource& source_;
  std::vector<std::string> varied_;
  Snapshot before_;
  Snapshot after_;
  double least_ = HUGE_VAL;
};

struct Sampler {
  TimedProgram program;
  std::unique_ptr<Timer> timer;
  std::vector<double> samples;
  std::optional<FastestLaunch> fastest;

  void sample(bool warm_l2) {
    GuardedProgram& guarded = *program.guarded;
    // The other samplers have had the cache since this one's last turn.
    if (warm_l2) {
      guarded.reset(later_launch);
      guarded.within_limit(later_launch, [&](const Stream& stream) { timer->time_once(false, stream); });
    }
    const uint64_t seed = start_afresh(guarded, program.source);
    guarded.within_limit(later_launch,
                         [&](const Stream& stream) { samples.push_back(timer->time_once(!warm_l2, stream)); });
    if (fastest) fastest->consider(samples.back(), seed);
  }
};

void check_plausibility(const Device& device, RunResult& result) {
  const std::optional<Peaks> peaks = device.peaks();
  if (!peaks) return;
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

}  // namespace

Cost cost_of(const std::string& variant, GuardedProgram& guarded) {
  return {variant, guarded.bound().operation_count(), guarded.peak_bytes()};
}

void review_time(const Device& device, const InputSource& source, RunResult& result) {
  if (result.time() == nullptr) return;
  check_plausibility(device, result);
  const Clocks clocks = result.time()->clocks.value_or(Clocks{});
  if (!clocks.throttled_by.empty() && 100 * clocks.sm_mhz < 95 * clocks.max_sm_mhz) {
    result.warn(kiln::format("{} held the GPU at {} of its {} MHz, so the time may not compare with others",
                             join(clocks.throttled_by, " and "), clocks.sm_mhz, clocks.max_sm_mhz));
  }
  if (environment("CUDA_LAUNCH_BLOCKING").value_or("0") != "0") {
    result.warn("CUDA_LAUNCH_BLOCKING is set, so the time includes the CPU's cost of each launch: unset it");
  }
  if (!source.can_vary()) result.note("every timed launch had the same inputs, since they cannot be drawn again");
}

int64_t timing_footprint(const Plan& plan) {
  Plan kept;
  for (const Tensor& tensor : plan.tensors) {
    if (tensor.role != Role::temp) kept.tensors.insert(kept.tensors.end(), tensor.role == Role::input ? 2 : 1, tensor);
  }
  return GuardedProgram::footprint(kept);
}

uint64_t start_afresh(GuardedProgram& guarded, InputSource* source) {
  uint64_t seed = 0;
  if (getentropy(&seed, sizeof seed) != 0) fail(Status::environment_error, {}, "no random seed: {}", system_message());
  if (source != nullptr && source->can_vary()) source->reload(guarded, seed);
  guarded.variables().restore();
  guarded.reset(later_launch);
  return seed;
}

void measure(const ProgramsToTime& to_time, const Sampling& sampling, const GuardedProgram** running) {
  std::vector<Sampler> samplers;
  for (const TimedProgram& program : to_time) {
    BoundProgram& bound = program.guarded->bound();
    // A library step is many launches, whose gaps a graph closes. A lone kernel has none.
    const auto work = [&bound](const Stream& stream) { bound.enqueue(stream); };
    samplers.push_back({program, program.guarded->device().make_timer(work, !bound.is_single_launch())});
  }
  // Reading the clocks takes milliseconds, and the first time many, so it is done while the GPU is at work.
  Device& device = to_time.at(0).guarded->device();
  const auto read_clocks = [&] {
    return std::async(std::launch::async,
                      [&] { return sampling.seconds >= least_clocked_seconds ? device.clocks() : std::nullopt; });
  };
  std::future<std::optional<Clocks>> reading = read_clocks();
  bool is_read_again = false;
  const auto sample_until = [&](double seconds, size_t fewest) {
    for (Sampler& sampler : samplers) sampler.samples.clear();
    const Deadline deadline(seconds);
    for (size_t taken = 0; taken < fewest || (taken < most_samples && !deadline.passed()); ++taken) {
      for (Sampler& sampler : samplers) {
        if (running != nullptr) *running = sampler.program.guarded;
        sampler.sample(sampling.warm_l2);
      }
      const bool is_half_done = fewest > 1 && (taken >= most_samples / 2 || deadline.seconds_left() < seconds / 2);
      if (is_half_done && !is_read_again && reading.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
        reading = read_clocks();
        is_read_again = true;
      }
    }
  };
  sample_until(warm_up_share * sampling.seconds, 1);
  for (Sampler& sampler : samplers) {
    if (sampler.program.is_checked) sampler.fastest.emplace(*sampler.program.guarded, *sampler.program.source);
  }
  sample_until(sampling.seconds, fewest_samples);
  const std::optional<Clocks> clocks = reading.get();

  for (size_t i = 0; i < samplers.size(); ++i) {
    const std::vector<double>& samples = samplers[i].samples;
    Cost& cost = *to_time[i].cost;
    const std::optional<int64_t> nodes = samplers[i].timer->graph_nodes();
    cost.launches = nodes.value_or(cost.launches);
    cost.time = {.median_us = quantile(samples, 0.5),
                 .p10_us = quantile(samples, 0.1),
                 .p90_us = quantile(samples, 0.9),
                 .samples = std::ssize(samples),
                 .as_graph = nodes.has_value(),
                 .warm_l2 = sampling.warm_l2,
                 .clocks = clocks};
    if (samplers[i].fastest) samplers[i].fastest->restore();
    if (to_time[i].source != nullptr) to_time[i].source->release();
  }
}

}  // namespace kiln
