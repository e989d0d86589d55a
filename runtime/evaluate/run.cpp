#include "evaluate/run.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "evaluate/choice.hpp"
#include "evaluate/exam.hpp"
#include "evaluate/timing.hpp"
#include "tensors/npy.hpp"

namespace kiln {
namespace {

class Run {
 public:
  Run(const Task& task, Builder& builder, Device& device, Result& result)
      : task_(task), request_(task.request), device_(device), result_(result), exam_(task, builder, device, result) {
    check_output_paths();
    build(builder);
    check_memory();
  }

  void perform(const AfterRun& then) {
    std::optional<Exam::Round> first = exam_.first_round();
    const bool is_fenced = task_.regime.is_trial && !task_.target.on_host && !request_.under_sanitizer;
    Stage stage(chosen_.program, device_, task_.launch_limit(), is_fenced ? Fence::after : Fence::none);
    result_.cost = cost_of(result_.variant, stage);
    located(chosen_.variant->plan.where, [&] {
      fairly(stage, *first, [&] { check(stage, *first); });
      if (is_fenced) check_fenced_before(*first);
      first.reset();
      if (is_timed()) {
        time(stage);
      } else if (exam_.has_new_values()) {
        check_new_values(stage);
      }
      if (then) then(chosen_.program, stage);
    });
  }

 private:
  [[nodiscard]] bool is_timed() const { return request_.time && device_.can_time(); }

  [[nodiscard]] std::string output_path(const std::string& name) const {
    return path_in(request_.output_dir, name + ".npy");
  }

  void check_output_paths() const {
    for (const OutputReport& output : result_.outputs) {
      for (const FileShape& file : task_.choices.files) {
        if (request_.output_dir.empty() || !same_file(file.path, output_path(output.name))) continue;
        reject({file.path}, "the output '{}' would be written over this file; choose another --output-dir",
               output.name);
      }
    }
  }

  void build(Builder& builder) {
    std::vector<Plan> plans = exam_.plans();
    const std::optional<Configuration> baseline =
        is_timed() && !task_.regime.is_trial ? baseline_of(task_, result_) : std::nullopt;
    if (baseline) {
      plans.push_back(
          build_plan(baseline->variant->plan, task_.instance, {.params = baseline->params}, request_.limits));
    }
    chosen_ = choose_variant(task_, plans, builder, result_);
    if (baseline) {
      is_baseline_ = *baseline == Configuration{chosen_.variant, result_.params};
      if (!is_baseline_) baseline_ = std::move(chosen_.others.back());
    }
    exam_.adopt(std::move(chosen_.others));
  }

  void check_memory() {
    const int64_t own = Stage::footprint(chosen_.program.plan);
    if (const auto reason = exam_.shortage(task_.regime.is_trial ? 2 * own : own)) {
      fail(task_.regime.is_varied ? Status::unsupported : Status::invalid_input, {task_.spec.path}, "{}", *reason);
    }
    if (baseline_ && exam_.shortage(own, Stage::footprint(baseline_->plan))) {
      baseline_.reset();
      result_.note("the baseline does not fit in memory, so no speed-up is quoted");
    }
  }

  /// Runs `work`. If it fails on values that no kernel could be held to, that becomes `unsupported`.
  void fairly(Stage& stage, Exam::Round& round, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      if (!task_.regime.is_varied || device_.is_lost() || error.status == Status::timeout) throw;
      const bool raised = attempt([&] { stage.bound().check_errors(Status::runtime_error); }).has_value();
      if (error.status == Status::runtime_error && !raised && !round.judge.reference.has_failed()) throw;
      const std::optional<std::string> objection = round.judge.objection(raised, result_);
      if (!objection || device_.is_lost()) throw;
      throw Error(Status::unsupported, *objection);
    }
  }

  void launch_and_judge(Stage& stage, Exam::Round& round, const Pass& pass) {
    stage.run(pass);
    exam_.give_verdict(stage, round, pass, result_);
  }

  void check_fenced_before(Exam::Round& round) {
    Stage stage(chosen_.program, device_, task_.launch_limit(), Fence::before);
    stage.load(round.inputs);
    fairly(stage, round, [&] { launch_and_judge(stage, round, {}); });
  }

  void check_new_values(Stage& stage) {
    Exam::Round round = exam_.timed_round();
    stage.load(round.inputs);
    fairly(stage, round, [&] {
      framed("", "; this was on new inputs, after the first had passed",
             [&] { launch_and_judge(stage, round, second_pass); });
    });
  }

  void check(Stage& stage, Exam::Round& round) {
    stage.load(round.inputs);
    stage.run({});
    if (!request_.output_dir.empty()) {
      for (const auto& [name, array] : stage.read(Role::output)) {
        write_npy(output_path(name), array);
        find_named(result_.outputs, name)->file = output_path(name);
      }
    }
    exam_.give_verdict(stage, round, {}, result_);
    if (!request_.check || (is_timed() && !task_.regime.is_trial)) return;

    for (const Pass& pass : {Pass{ThreadOrder::descending, 0x5a}, Pass{ThreadOrder::shuffled, 0xc3}}) {
      framed("",
             task_.target.on_host ? "; it passed with the threads in another order, so a barrier may be missing"
                                  : "; the first launch had passed",
             [&] { launch_and_judge(stage, round, pass); });
    }
  }

  /// The times are kept only once the timed launches have passed: that of a wrong answer means nothing.
  void time(Stage& stage) {
    Exam::Round round = exam_.timed_round();
    stage.load(round.inputs);
    Cost cost = *result_.cost;
    Lineup lineup{{&stage, &cost}};

    std::optional<Stage> baseline;
    std::optional<Cost> baseline_cost;
    if (baseline_) {
      framed("", "; this was in the baseline", [&] {
        baseline.emplace(*baseline_, device_, task_.launch_limit()).load(round.inputs);
        baseline->run({});
      });
      lineup.emplace_back(&*baseline, &baseline_cost.emplace(cost_of(task_.spec.baseline->name, *baseline)));
    }
    const auto launch = [&] {
      measure(lineup, request_.sampling);
      baseline.reset();
      stage.check_aftermath(Status::runtime_error);
      exam_.give_verdict(stage, round, second_pass, result_);
    };
    fairly(stage, round, [&] { framed("", in_timed_launch, launch); });
    result_.cost = cost;
    result_.baseline = is_baseline_ ? cost : baseline_cost;
    judge_plausibility(device_, result_);
  }

  const Task& task_;
  const Request& request_;
  Device& device_;
  Result& result_;
  Exam exam_;
  Chosen chosen_{};
  bool is_baseline_ = false;
  std::optional<Program> baseline_;
};

}  // namespace

void run_task(const Task& task, Builder& builder, Device& device, Result& result, const AfterRun& then) {
  Run(task, builder, device, result).perform(then);
}

}  // namespace kiln
