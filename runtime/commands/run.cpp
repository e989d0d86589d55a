#include "commands/run.hpp"

#include "base/text.hpp"
#include "measure/timing.hpp"
#include "os/files.hpp"
#include "select/selection.hpp"
#include "tensor/npy.hpp"
#include "verify/verifier.hpp"

namespace kiln {
namespace {

class Run {
 public:
  Run(const Workload& workload, Builder& builder, Device& device, Result& result)
      : workload_(workload),
        request_(workload.request),
        device_(device),
        result_(result),
        exam_(workload, builder, device, result) {
    check_output_paths();
    build(builder);
    check_memory();
  }

  void perform(const AfterRun& then) {
    std::optional<Verifier::InputSet> first = exam_.first_round();
    const bool is_fenced = workload_.regime.is_trial && !workload_.target.on_host && !request_.under_sanitizer;
    GuardedProgram guarded(chosen_.program, device_, workload_.launch_limit(),
                           is_fenced ? GuardPage::after : GuardPage::none);
    result_.cost = cost_of(result_.variant, guarded);
    with_location(chosen_.variant->plan.where, [&] {
      fairly(guarded, *first, [&] { check(guarded, *first); });
      if (is_fenced) check_fenced_before(*first);
      first.reset();
      if (is_timed()) {
        time(guarded);
      } else if (exam_.has_new_values()) {
        check_new_values(guarded);
      }
      if (then) then(chosen_.program, guarded);
    });
  }

 private:
  [[nodiscard]] bool is_timed() const { return request_.time && device_.can_time(); }

  [[nodiscard]] std::string output_path(const std::string& name) const {
    return path_in(request_.output_dir, name + ".npy");
  }

  void check_output_paths() const {
    for (const OutputReport& output : result_.outputs) {
      for (const FileShape& file : workload_.choices.files) {
        if (request_.output_dir.empty() || !same_file(file.path, output_path(output.name))) continue;
        reject({file.path}, "the output '{}' would be written over this file; choose another --output-dir",
               output.name);
      }
    }
  }

  void build(Builder& builder) {
    std::vector<Plan> plans = exam_.plans();
    const std::optional<Configuration> baseline =
        is_timed() && !workload_.regime.is_trial ? baseline_of(workload_, result_) : std::nullopt;
    if (baseline) {
      plans.push_back(
          build_plan(baseline->variant->plan, workload_.instance, {.params = baseline->params}, request_.limits));
    }
    chosen_ = choose_variant(workload_, plans, builder, result_);
    if (baseline) {
      is_baseline_ = *baseline == Configuration{chosen_.variant, result_.params};
      if (!is_baseline_) baseline_ = std::move(chosen_.others.back());
    }
    exam_.adopt(std::move(chosen_.others));
  }

  void check_memory() {
    const int64_t own = GuardedProgram::footprint(chosen_.program.plan);
    if (const auto reason = exam_.shortage(workload_.regime.is_trial ? 2 * own : own)) {
      fail(workload_.regime.is_varied ? Status::unsupported : Status::invalid_input, {workload_.spec.path}, "{}",
           *reason);
    }
    if (baseline_ && exam_.shortage(own, GuardedProgram::footprint(baseline_->plan))) {
      baseline_.reset();
      result_.note("the baseline does not fit in memory, so no speed-up is quoted");
    }
  }

  /// Runs `work`. If it fails on values that no kernel could be held to, that becomes `unsupported`.
  void fairly(GuardedProgram& guarded, Verifier::InputSet& round, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      if (!workload_.regime.is_varied || device_.is_lost() || error.status == Status::timeout) throw;
      const bool raised = attempt([&] { guarded.bound().check_errors(Status::runtime_error); }).has_value();
      if (error.status == Status::runtime_error && !raised && !round.judge.reference.has_failed()) throw;
      const std::optional<std::string> objection = round.judge.objection(raised, result_);
      if (!objection || device_.is_lost()) throw;
      throw Error(Status::unsupported, *objection);
    }
  }

  void launch_and_judge(GuardedProgram& guarded, Verifier::InputSet& round, const LaunchSetup& pass) {
    guarded.run(pass);
    exam_.give_verdict(guarded, round, pass, result_);
  }

  void check_fenced_before(Verifier::InputSet& round) {
    GuardedProgram guarded(chosen_.program, device_, workload_.launch_limit(), GuardPage::before);
    guarded.load(round.inputs);
    fairly(guarded, round, [&] { launch_and_judge(guarded, round, {}); });
  }

  void check_new_values(GuardedProgram& guarded) {
    Verifier::InputSet round = exam_.timed_round();
    guarded.load(round.inputs);
    fairly(guarded, round, [&] {
      with_error_suffix("; this was on new inputs, after the first had passed",
                        [&] { launch_and_judge(guarded, round, later_launch); });
    });
  }

  void check(GuardedProgram& guarded, Verifier::InputSet& round) {
    guarded.load(round.inputs);
    guarded.run({});
    if (!request_.output_dir.empty()) {
      for (const auto& [name, array] : guarded.read(Role::output)) {
        write_npy(output_path(name), array);
        find_named(result_.outputs, name)->file = output_path(name);
      }
    }
    exam_.give_verdict(guarded, round, {}, result_);
    if (!request_.check || (is_timed() && !workload_.regime.is_trial)) return;

    for (const LaunchSetup& pass :
         {LaunchSetup{ThreadOrder::descending, 0x5a}, LaunchSetup{ThreadOrder::shuffled, 0xc3}}) {
      with_error_suffix(workload_.target.on_host
                            ? "; it passed with the threads in another order, so a barrier may be missing"
                            : "; the first launch had passed",
                        [&] { launch_and_judge(guarded, round, pass); });
    }
  }

  /// The times are kept only once the timed launches have passed: that of a wrong answer means nothing.
  void time(GuardedProgram& guarded) {
    Verifier::InputSet round = exam_.timed_round();
    guarded.load(round.inputs);
    Cost cost = *result_.cost;
    Lineup lineup{{&guarded, &cost}};

    std::optional<GuardedProgram> baseline;
    std::optional<Cost> baseline_cost;
    if (baseline_) {
      with_error_suffix("; this was in the baseline", [&] {
        baseline.emplace(*baseline_, device_, workload_.launch_limit()).load(round.inputs);
        baseline->run({});
      });
      lineup.emplace_back(&*baseline, &baseline_cost.emplace(cost_of(workload_.spec.baseline->name, *baseline)));
    }
    const auto launch = [&] {
      measure(lineup, request_.sampling);
      baseline.reset();
      guarded.check_guards_and_errors(Status::runtime_error);
      exam_.give_verdict(guarded, round, later_launch, result_);
    };
    fairly(guarded, round, [&] { with_error_suffix(in_timed_launch, launch); });
    result_.cost = cost;
    result_.baseline = is_baseline_ ? cost : baseline_cost;
    judge_plausibility(device_, result_);
  }

  const Workload& workload_;
  const Request& request_;
  Device& device_;
  Result& result_;
  Verifier exam_;
  Chosen chosen_{};
  bool is_baseline_ = false;
  std::optional<Program> baseline_;
};

}  // namespace

void run_task(const Workload& workload, Builder& builder, Device& device, Result& result, const AfterRun& then) {
  Run(workload, builder, device, result).perform(then);
}

}  // namespace kiln
