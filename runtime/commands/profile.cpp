#include "commands/profile.hpp"

#include <algorithm>

#include "base/overloaded.hpp"
#include "base/quantile.hpp"
#include "base/text.hpp"
#include "commands/run.hpp"
#include "measure/bottleneck.hpp"
#include "measure/ceilings.hpp"
#include "measure/timing.hpp"

namespace kiln {
namespace {

constexpr size_t fewest_step_samples = 3;
constexpr size_t most_step_samples = 31;

/// Fills L2 with lines that are clean. Overwriting them, as timing does, would count their write-back against the
/// kernel. Then fills the instruction caches, which hold 128 KiB on an H100.
constexpr std::string_view sweep_spec = R"yaml(
dims: {N: 1}
outputs: {lines: {shape: [N], dtype: u8}}
variants:
  sweep:
    steps:
      - kernel: read_all
        grid: ["ceil_div(N / 16, 256)"]
        block: [256]
        args: [reinterpret(lines), N / 16]
        code: |
          __global__ void read_all(int4* lines, long long count) {
            const long long i = blockIdx.x * 256LL + threadIdx.x;
            if (i < count && lines[i].x == 0x12345678) lines[i].y = 0;
          }
      - kernel: run_long
        grid: [4 * sm_count]
        block: [128]
        args: [reinterpret(lines)]
        code: |
          __global__ void run_long(float* lines) {
            float x = threadIdx.x;
          #pragma unroll 24576
            for (int i = 0; i < 24576; ++i) x = x * x + 0.5f;
            if (x == 7) lines[0] = x;
          }
)yaml";

std::string step_name(const Step& step, const Program& program) {
  return std::visit(
      Overloaded{[&](const Launch& launch) { return program.kernels[launch.kernel].label; },
                 [](const LibraryCall& call) { return std::string(name_of(call)); },
                 [](const Copy&) -> std::string { return "copy"; }, [](const Clear&) -> std::string { return "fill"; }},
      step.action);
}

BlockUse block_use(const Geometry& geometry, const Resources& resources) {
  return {static_cast<int64_t>(geometry.block.volume()), resources.registers,
          resources.shared_bytes + geometry.shared_bytes};
}

class StepProfiler {
 public:
  StepProfiler(const Workload& workload, const Sampling& sampling, const Program& program, GuardedProgram& guarded,
               InputSource& source)
      : workload_(workload),
        sampling_(sampling),
        program_(program),
        steps_(program.plan.steps),
        guarded_(guarded),
        source_(source),
        device_(guarded.device()) {}

  Profile profile(Builder& builder) {
    const std::vector<double> times = device_.can_time() ? time_steps() : std::vector<double>(steps_.size());
    Profile profile;
    std::vector<size_t> slowest;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const StepProfile blank{step_name(steps_[i], program_), steps_[i].where};
      const auto is_same = [&](const StepProfile& other) {
        return other.name == blank.name && to_string(other.where) == to_string(blank.where);
      };
      const size_t row = std::ranges::find_if(profile.steps, is_same) - profile.steps.begin();
      if (row == profile.steps.size()) {
        profile.steps.push_back(blank);
        slowest.push_back(i);
      }
      StepProfile& step = profile.steps[row];
      ++step.launches;
      if (device_.can_time()) step.microseconds = step.microseconds.value_or(0) + times[i];
      if (times[i] > times[slowest[row]]) slowest[row] = i;
    }
    for (size_t row = 0; row < slowest.size(); ++row) profile.steps[row].kernel = figures_of(steps_[slowest[row]]);
    if (const auto failure = attempt([&] { count_steps(slowest, builder, profile); })) {
      // CUPTI may take the context down with it, and by now nothing else needs that.
      if (device_.is_lost() && failure->status != Status::unsupported) throw Error(*failure);
      profile.why_no_counters = failure->what();
    }
    return profile;
  }

 private:
  /// In the plan's order, so that each step finds its data, and the cache, as those before it left them.
  std::vector<double> time_steps() {
    std::vector<std::unique_ptr<Timer>> timers;
    for (size_t i = 0; i < steps_.size(); ++i) {
      timers.push_back(device_.make_timer([this, i](const Stream& stream) { guarded_.bound().enqueue_step(i, stream); },
                                          is_library_call(steps_[i])));
    }
    const Sampling& sampling = sampling_;
    std::vector<std::vector<double>> samples(steps_.size());
    const Deadline deadline(sampling.seconds);
    for (size_t taken = 0; taken < fewest_step_samples || (taken < most_step_samples && !deadline.passed()); ++taken) {
      start_afresh(guarded_, &source_);
      guarded_.within_limit(later_launch, [&](const Stream& stream) {
        for (size_t i = 0; i < steps_.size(); ++i)
          samples[i].push_back(timers[i]->time_once(i == 0 && !sampling.warm_l2, stream));
      });
    }
    std::vector<double> medians;
    for (const std::vector<double>& some : samples) medians.push_back(quantile(some, 0.5));
    return medians;
  }

  [[nodiscard]] std::optional<StepProfile::KernelFigures> figures_of(const Step& step) const {
    const auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr) return std::nullopt;
    const Resources& resources = program_.kernels[launch->kernel].binary.resources;
    return StepProfile::KernelFigures{launch->geometry, resources,
                                      occupancy_of(block_use(launch->geometry, resources), workload_.target)};
  }

  [[nodiscard]] Program build_sweep(Builder& builder) const {
    const Spec spec = parse_spec(std::string(sweep_spec), "<kiln>/sweep.yaml", {});
    const InstanceOptions size{{{"N", Expression(4 * device_.peaks().value_or(Peaks{}).l2_bytes)}}};
    Plan plan = build_plan(spec.variants[0].plan, instantiate(spec, size, workload_.target), {}, {});
    return build_programs({std::move(plan)}, builder, {workload_.target})[0];
  }

  void count_steps(const std::vector<size_t>& chosen, Builder& builder, Profile& profile) {
    if (!device_.can_time()) fail(Status::unsupported, {}, "the host device has none, and no times");
    const Program sweep = build_sweep(builder);
    GuardedProgram sweeper(sweep, device_, workload_.reference_rules());
    const auto run_steps = [&](size_t first, size_t end) {
      guarded_.within_limit(later_launch, [&](const Stream& stream) {
        for (size_t i = first; i < end; ++i) guarded_.bound().enqueue_step(i, stream);
        device_.wait(stream);
      });
    };
    for (size_t row = 0; row < chosen.size(); ++row) {
      const size_t step = chosen[row];
      // A copy or a fill is not a kernel.
      if (!profile.steps[row].kernel && !is_library_call(steps_[step])) continue;
      const bool is_cold = !sampling_.warm_l2;
      // CUPTI's set-up leaves dirty lines too, so the sweep follows it where no earlier step has to.
      const bool sweeps_last = is_cold && step == 0;
      const auto before = [&] {
        start_afresh(guarded_, &source_);
        if (is_cold && !sweeps_last) sweeper.bound().enqueue({});
        run_steps(0, step);
      };
      const auto work = [&] {
        if (sweeps_last) sweeper.bound().enqueue({});
        run_steps(step, step + 1);
      };
      const Counters counters = device_.count(before, work, sweeps_last ? sweep.plan.steps.size() : 0);
      if (counters.kernels > 0) profile.steps[row].counters = counters;
    }
  }

  const Workload& workload_;
  const Sampling& sampling_;
  const Program& program_;
  const std::vector<Step>& steps_;
  GuardedProgram& guarded_;
  InputSource& source_;
  Device& device_;
};

}  // namespace

void measure_ceilings(const Workload& workload, const Sampling& sampling, Device& device, RunResult& result) {
  measure_roofs({&result, 1}, device, workload.reference_rules());
  const Sampling brief{sampling.seconds / 5, sampling.warm_l2};
  result.ceilings = {time_copy(result.bytes, brief, device, workload.reference_rules()), result.roof->gflop_per_s};
}

void perform(const ProfileRequest& request, Engine& engine, ProfileResult& result) {
  run_single(request, engine, FileLock::Mode::exclusive, result, [&](const Workload& workload, Device& device) {
    const auto profile_steps = [&](const Program& program, GuardedProgram& guarded, InputSource& source) {
      // Before the counters, whose machinery may slow all that follows.
      if (result.time() != nullptr) measure_ceilings(workload, request.sampling, device, result);
      result.profile = StepProfiler(workload, request.sampling, program, guarded, source).profile(engine.builder());
      name_bottlenecks(workload.target, result);
    };
    run_workload(workload, RunRequest{request}, engine.builder(), device, result, {.then = profile_steps});
  });
}

}  // namespace kiln
