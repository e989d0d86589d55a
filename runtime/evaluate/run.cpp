#include "evaluate/run.hpp"

#include <algorithm>
#include <random>

#include "base/files.hpp"
#include "base/text.hpp"
#include "evaluate/generate.hpp"
#include "evaluate/judge.hpp"
#include "evaluate/npy.hpp"
#include "evaluate/timing.hpp"

namespace kiln {
namespace {

/// Runs `work`, ending the message of a failure with the circumstance that it took to show it.
template <class Work>
void adding(std::string_view circumstance, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(error.status, kiln::format("{}; {}", error.what(), circumstance), error.where, error.detail);
  }
}

class Run {
 public:
  Run(const Task& task, Builder& builder, Device& device, Result& result)
      : task_(task),
        request_(task.request),
        problem_(task.spec.problem),
        builder_(builder),
        device_(device),
        result_(result),
        seed_(request_.seed.value_or(std::random_device{}())) {}

  void perform() {
    result_.seed = seed_;
    describe_outputs();
    build();
    check_memory();

    const Arrays inputs = make_inputs(seed_);
    Stage stage(chosen_.program, device_, launch_limit());
    result_.cost = cost_of(*chosen_.variant, stage);
    located(chosen_.variant->plan.where, [&] {
      check(stage, inputs);
      if (is_timed()) time(stage);
    });
  }

 private:
  [[nodiscard]] bool is_timed() const { return request_.time && !task_.target.on_host; }

  [[nodiscard]] TimeLimit launch_limit() const {
    return {request_.limits.launch_seconds.value_or(task_.target.on_host ? 300 : 30), "--timeout"};
  }

  [[nodiscard]] const Program* helper(std::optional<size_t> index) const {
    return index ? &chosen_.others[*index] : nullptr;
  }

  static Cost cost_of(const VariantSpec& variant, Stage& stage) {
    return {variant.name, stage.bound().operation_count(), stage.peak_bytes()};
  }

  void describe_outputs() {
    const Scope& scope = task_.instance.scope;
    for (const Tensor& tensor : scope.tensors) {
      result_.bytes += static_cast<double>(tensor.bytes());
      if (tensor.role != Role::output) continue;
      result_.outputs.push_back({tensor.name, tensor.dtype, tensor.shape});
      for (const FileShape& file : task_.choices.files) {
        if (request_.output_dir.empty() || !same_file(file.path, output_path(tensor.name))) continue;
        reject({file.path}, "the output '{}' would be written over this file; choose another --output-dir",
               tensor.name);
      }
    }
    if (problem_.bytes) result_.bytes = problem_.bytes.number(scope);
    if (problem_.flops) result_.flops = problem_.flops.number(scope);
  }

  [[nodiscard]] std::string output_path(const std::string& name) const {
    return path_in(request_.output_dir, name + ".npy");
  }

  void build() {
    std::vector<Plan> plans;
    const auto add = [&](const PlanSpec& spec, const PlanOptions& options) {
      plans.push_back(build_plan(spec, task_.instance, options, request_.limits));
      return plans.size() - 1;
    };
    const PlanOptions in_float64{.widen_to = DType::f64, .writable_inputs = true};
    const bool generates =
        std::ranges::any_of(problem_.inputs, [&](auto& input) { return !task_.supplied.contains(input.name); });
    if (problem_.prepare && generates) prepare_ = add(*problem_.prepare, {.writable_inputs = true});

    std::vector<std::string> sources;
    if (request_.check && problem_.reference && task_.expected.size() < problem_.outputs.size()) {
      reference_ = add(*problem_.reference, in_float64);
      sources.emplace_back("the float64 reference");
    }
    if (request_.check && !task_.expected.empty()) sources.emplace_back("expected files");
    if (request_.check && problem_.verify) {
      verify_ = add(*problem_.verify, in_float64);
      sources.emplace_back("the verify plan");
    }
    result_.checked_against = join(sources, " and ");
    if (request_.check && sources.empty()) result_.warn("the spec has no reference, so the results are unchecked");

    if (const auto& baseline = task_.spec.baseline; baseline && is_timed()) {
      const auto params = resolve_params(*baseline, task_.instance, {});
      if (applies(*baseline, task_.instance, params)) baseline_ = add(baseline->plan, {.params = params});
      if (!baseline_) result_.note(kiln::format("the baseline '{}' does not apply here", baseline->name));
    }
    chosen_ = choose_variant(task_, plans, builder_, result_);
  }

  /// Why the run does not fit in memory, if it does not.
  [[nodiscard]] std::optional<std::string> shortage() const {
    // The variant's tensors stay while each of the other plans takes its turn.
    int64_t other = 0;
    for (const auto index : {prepare_, reference_, verify_, baseline_}) {
      if (index) other = std::max(other, Stage::footprint(helper(index)->plan));
    }
    const int64_t on_device = Stage::footprint(chosen_.program.plan) + other;
    // Inputs, outputs and a copy that is being compared; and the reference's inputs and outputs, as float64.
    int64_t in_main = 2 * Stage::footprint({.tensors = task_.instance.scope.tensors});
    if (reference_) {
      Plan widened{.tensors = helper(reference_)->plan.tensors};
      widened.tensors.resize(task_.instance.scope.tensors.size());
      in_main += Stage::footprint(widened);
    }

    const auto lack = [&](int64_t needed, int64_t free, std::string_view memory) -> std::optional<std::string> {
      if (static_cast<double>(needed) <= static_cast<double>(free) * request_.limits.memory_percent / 100) return {};
      return kiln::format("this run needs {} of {} memory, over {}% of the {} that is free (--max-memory-percent)",
                          format_bytes(needed), memory, request_.limits.memory_percent, format_bytes(free));
    };
    if (task_.target.on_host) return lack(in_main + on_device, available_memory(), "main");
    const auto on_gpu = lack(on_device, device_.free_bytes(), "GPU");
    return on_gpu ? on_gpu : lack(in_main, available_memory(), "main");
  }

  void check_memory() {
    if (baseline_ && shortage()) {
      baseline_.reset();
      if (!shortage()) result_.note("the baseline does not fit in memory, so no speed-up is quoted");
    }
    if (const auto reason = shortage()) reject({task_.spec.path}, "{}", *reason);
  }

  /// The inputs, and the initial values of the outputs that have them.
  [[nodiscard]] Arrays make_inputs(uint64_t seed) const {
    const Scope& scope = task_.instance.scope;
    Arrays values = task_.supplied;
    for (const auto* tensors : {&problem_.inputs, &problem_.outputs}) {
      for (const TensorSpec& spec : *tensors) {
        if (!spec.init || values.contains(spec.name)) continue;
        values.emplace(spec.name, generate(*find_named(scope.tensors, spec.name), *spec.init, scope, seed));
      }
    }
    if (!prepare_) return values;

    Stage stage(*helper(prepare_), device_, {request_.limits.reference_seconds, "--reference-timeout"});
    stage.load(values);
    // Put back after every step, so that later steps see the user's values too.
    adding("this was while preparing the inputs",
           [&] { stage.run({}, Status::runtime_error, [&] { stage.load(task_.supplied); }); });
    Arrays prepared = stage.read(Role::input);
    prepared.merge(stage.read(Role::output));
    for (auto& [name, array] : values) {
      if (!task_.supplied.contains(name)) array = prepared.at(name);
    }
    return values;
  }

  [[nodiscard]] Judge judge_for(const Arrays& inputs) const {
    return {task_, {helper(reference_), helper(verify_)}, builder_, device_, inputs};
  }

  void give_verdict(const Stage& stage, Judge& judge, const Pass& pass) {
    if (!request_.check) return;
    if (!result_.checked_against.empty()) judge.judge(stage.read(Role::output), pass, result_);
    stage.check_inputs_unchanged();
  }

  void check(Stage& stage, const Arrays& inputs) {
    stage.load(inputs);
    stage.run({});
    if (!request_.output_dir.empty()) {
      for (const auto& [name, array] : stage.read(Role::output)) {
        write_npy(output_path(name), array);
        find_named(result_.outputs, name)->file = output_path(name);
      }
    }
    Judge judge = judge_for(inputs);
    give_verdict(stage, judge, {});
    if (!request_.check || is_timed()) return;

    for (const Pass& pass : {Pass{ThreadOrder::descending, 0x5a}, Pass{ThreadOrder::shuffled, 0xc3}}) {
      adding(task_.target.on_host ? "it passed with the threads in another order, so a barrier may be missing"
                                  : "the first launch had passed",
             [&] {
               stage.run(pass);
               give_verdict(stage, judge, pass);
             });
    }
  }

  /// Timed launches get new values in the same memory, and are checked too: a kernel cannot coast on an old answer.
  void time(Stage& stage) {
    const bool fresh = request_.check && task_.expected.empty();
    const Arrays inputs = make_inputs(fresh ? ~seed_ : seed_);
    Judge judge = judge_for(inputs);
    stage.load(inputs);
    std::vector<std::pair<Stage*, Cost*>> contenders{{&stage, &*result_.cost}};

    const bool is_baseline = baseline_ && task_.instance.param_settings.empty() &&
                             to_string(task_.spec.baseline->plan.where) == to_string(chosen_.variant->plan.where) &&
                             task_.spec.baseline->name == chosen_.variant->name;
    std::optional<Stage> baseline;
    if (baseline_ && !is_baseline) {
      adding("this was in the baseline", [&] {
        baseline.emplace(*helper(baseline_), device_, launch_limit()).load(inputs);
        baseline->run({});
      });
      contenders.emplace_back(&*baseline, &result_.baseline.emplace(cost_of(*task_.spec.baseline, *baseline)));
    }
    try {
      adding("this was in a timed launch, after the first launch had passed", [&] {
        measure(contenders);
        if (is_baseline) result_.baseline = result_.cost;
        baseline.reset();
        stage.check_aftermath(Status::runtime_error);
        give_verdict(stage, judge, timed_pass);
      });
    } catch (const Error&) {
      // The time of a wrong answer means nothing.
      result_.cost->time.reset();
      result_.baseline.reset();
      throw;
    }
  }

  const Task& task_;
  const Request& request_;
  const Problem& problem_;
  Builder& builder_;
  Device& device_;
  Result& result_;
  uint64_t seed_;
  Chosen chosen_{};
  // Positions in `chosen_.others`.
  std::optional<size_t> prepare_;
  std::optional<size_t> reference_;
  std::optional<size_t> verify_;
  std::optional<size_t> baseline_;
};

}  // namespace

void run_task(const Task& task, Builder& builder, Device& device, Result& result) {
  Run(task, builder, device, result).perform();
}

}  // namespace kiln
