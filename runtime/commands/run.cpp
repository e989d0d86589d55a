#include "commands/run.hpp"

#include <random>

#include "base/text.hpp"
#include "measure/timing.hpp"
#include "os/files.hpp"
#include "select/selection.hpp"
#include "tensor/npy.hpp"
#include "verify/hazards.hpp"
#include "verify/unusable_inputs.hpp"
#include "verify/value_reads.hpp"
#include "verify/verifier.hpp"

namespace kiln {
namespace {

bool uses_shared_memory(const Program& program) {
  return std::ranges::any_of(program.plan.steps, [&](const Step& step) {
    const auto* launch = std::get_if<Launch>(&step.action);
    return launch != nullptr &&
           launch->geometry.shared_bytes + program.kernels[launch->kernel].binary.resources.shared_bytes > 0;
  });
}

class Run {
 public:
  Run(const Workload& workload, const RunRequest& request, const RunMode& mode, Builder& builder, Device& device,
      RunResult& result)
      : workload_(workload),
        request_(request),
        mode_(mode),
        device_(device),
        result_(result),
        verifier_(workload, request, builder, device, result) {
    if (!mode.diagnoses) verifier_.skip_diagnosis();
    if (mode.is_varied)
      verifier_.before_diagnosis = [this](auto& guarded, auto& input_set) { excuse(guarded, input_set, false); };
    check_output_paths();
    build(builder);
    check_memory();
  }

  void execute() {
    GuardedProgram guarded(chosen_.program, device_, workload_.launch_rules(),
                           mode_.has_guard_pages ? GuardPage::after : GuardPage::none);
    result_.cost = cost_of(result_.variant, guarded);
    if (auto sampled = is_huge_trial() ? verifier_.inputs_on_device(guarded) : std::nullopt) {
      return with_location(chosen_.variant->plan.where, [&] {
        excusing_bad_inputs(guarded, *sampled, [&] { launch_and_verify(guarded, *sampled, {}); });
      });
    }
    std::optional<Verifier::InputSet> first = first_inputs();
    with_location(chosen_.variant->plan.where, [&] {
      excusing_bad_inputs(guarded, *first, [&] { check(guarded, *first); });
      if (mode_.has_guard_pages && !mode_.is_large) check_with_guard_page_before(*first);
      first.reset();
      // On the host a kernel can keep an answer only in its variables. Timed launches show what it keeps elsewhere.
      const bool may_keep_answers =
          is_timed() || workload_.target.on_host ? guarded.variables().has_changed() : !mode_.is_varied;
      if (verifier_.has_new_values() && may_keep_answers) check_new_values(guarded);
      if (is_timed()) time(guarded);
      if (mode_.then) mode_.then(chosen_.program, guarded, verifier_.source());
    });
  }

 private:
  [[nodiscard]] bool is_timed() const { return request_.time && device_.can_time(); }

  [[nodiscard]] bool is_huge_trial() const {
    const int64_t most = int64_t{1} << (mode_.is_large ? 17 : 28);
    return mode_.is_trial && request_.check &&
           std::ranges::any_of(workload_.instance.scope.tensors,
                               [&](const Tensor& tensor) { return tensor.count() > most; });
  }

  /// Values that Kiln chose may be more than `prepare` can handle, or than the reference has room for.
  Verifier::InputSet first_inputs() {
    try {
      return verifier_.first_inputs();
    } catch (const Error& error) {
      if (!mode_.is_varied || device_.is_lost()) throw;
      throw Error(Status::unsupported, error.what());
    }
  }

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
    std::vector<Plan> plans = verifier_.plans();
    std::optional<Configuration> baseline =
        is_timed() && !mode_.is_trial ? baseline_of(workload_, result_) : std::nullopt;
    try {
      if (baseline) plans.push_back(workload_.plan(baseline->variant->plan, {.params = baseline->params}));
    } catch (const Error& error) {
      // A reference's code, which is the default baseline, may take only float64.
      if (error.status != Status::unsupported) throw;
      result_.note(kiln::format("the baseline '{}' does not apply here: {}", baseline->variant->name, error.what()));
      baseline.reset();
    }
    chosen_ = choose_variant(workload_, plans, builder, result_);
    if (baseline) {
      is_baseline_ = *baseline == Configuration{chosen_.variant, result_.params};
      if (!is_baseline_) baseline_ = std::move(chosen_.helpers.back());
    }
    verifier_.adopt(std::move(chosen_.helpers));
  }

  void check_memory() {
    const int64_t own = GuardedProgram::footprint(chosen_.program.plan);
    const int64_t timing = is_timed() && request_.check ? timing_footprint(chosen_.program.plan) : 0;
    if (const auto reason = verifier_.why_no_room(mode_.is_trial ? 2 * own : own, timing)) {
      fail(mode_.is_varied ? Status::unsupported : Status::invalid_input, {workload_.spec.path}, "{}", *reason);
    }
    if (baseline_ && verifier_.why_no_room(own, timing + GuardedProgram::footprint(baseline_->plan))) {
      baseline_.reset();
      result_.note("the baseline does not fit in memory, so no speed-up is quoted");
    }
  }

  /// Throws `unsupported` if a failure was on values that no kernel could be held to.
  void excuse(GuardedProgram& guarded, Verifier::InputSet& input_set, bool raised_error) {
    const auto ordinary_inputs = [&] { return verifier_.ordinary_inputs(input_set); };
    const auto reason =
        why_unusable({input_set.checker, raised_error, mode_.is_large, guarded.plan(), ordinary_inputs}, result_);
    if (reason && !device_.is_lost()) throw Error(Status::unsupported, *reason);
  }

  /// Runs `work`, and excuses the failures that `before_diagnosis` has not seen.
  void excusing_bad_inputs(GuardedProgram& guarded, Verifier::InputSet& input_set, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      if (!mode_.is_varied || device_.is_lost() || error.status == Status::timeout ||
          !input_set.checker.failures().empty())
        throw;
      const bool raised = attempt([&] { guarded.bound().check_errors(Status::runtime_error); }).has_value();
      if (error.status != Status::runtime_error || raised || input_set.checker.reference.has_failed())
        excuse(guarded, input_set, raised);
      throw;
    }
  }

  void launch_and_verify(GuardedProgram& guarded, Verifier::InputSet& input_set, const LaunchSetup& setup) {
    guarded.run(setup);
    verifier_.verify(guarded, input_set, setup, result_);
  }

  void check_with_guard_page_before(Verifier::InputSet& input_set) {
    GuardedProgram guarded(chosen_.program, device_, workload_.launch_rules(), GuardPage::before);
    guarded.load(input_set.inputs);
    excusing_bad_inputs(guarded, input_set, [&] { launch_and_verify(guarded, input_set, {}); });
  }

  void check_new_values(GuardedProgram& guarded) {
    Verifier::InputSet input_set = verifier_.second_inputs();
    guarded.load(input_set.inputs);
    excusing_bad_inputs(guarded, input_set, [&] {
      with_error_suffix(on_new_inputs, [&] { launch_and_verify(guarded, input_set, later_launch); });
    });
  }

  void check(GuardedProgram& guarded, Verifier::InputSet& input_set) {
    guarded.load(input_set.inputs);
    guarded.run({});
    if (!request_.output_dir.empty()) {
      for (const auto& [name, array] : guarded.read(Role::output)) {
        write_npy(output_path(name), array);
        find_named(result_.outputs, name)->file = output_path(name);
      }
    }
    verifier_.verify(guarded, input_set, {}, result_);
    if (request_.check && !mode_.is_large && (!is_timed() || mode_.is_trial)) check_other_orders(guarded, input_set);
  }

  void check_other_orders(GuardedProgram& guarded, Verifier::InputSet& input_set) {
    const bool on_host = workload_.target.on_host;
    const bool watches = on_host && !request_.allows_races;
    std::vector<LaunchSetup> setups{{ThreadOrder::descending, 0x5a}, {ThreadOrder::shuffled, 0xc3}};
    // Beside the search for races, a third order only adds a third value for unset shared memory.
    if (watches && !mode_.is_trial && !uses_shared_memory(chosen_.program)) setups.pop_back();
    std::optional<Error> race;
    with_error_suffix(on_host ? "; it passed with the threads in another order, so a barrier may be missing"
                              : "; the first launch had passed",
                      [&] {
                        for (const LaunchSetup& setup : setups) {
                          if (watches && &setup == &setups.back()) {
                            race = launch_watching_for_races(guarded, setup, mode_.is_trial, result_);
                          } else {
                            guarded.run(setup);
                          }
                          verifier_.verify(guarded, input_set, setup, result_);
                        }
                      });
    if (race) throw Error(*race);
  }

  /// The times are kept only once the timed launches have passed: that of a wrong answer means nothing.
  void time(GuardedProgram& guarded) {
    InputSource& source = verifier_.source();
    Cost cost = *result_.cost;
    ProgramsToTime to_time{{&guarded, &cost, &source, request_.check}};

    std::optional<GuardedProgram> baseline;
    std::optional<Cost> baseline_cost;
    if (baseline_) {
      with_error_suffix("; this was in the baseline", [&] {
        baseline.emplace(*baseline_, device_, workload_.launch_rules()).load(guarded.loaded());
        baseline->run({});
      });
      to_time.push_back(
          {&*baseline, &baseline_cost.emplace(cost_of(workload_.spec.baseline->name, *baseline)), &source});
    }
    with_error_suffix(in_timed_launch, [&] { measure(to_time, request_.sampling); });
    baseline.reset();
    Verifier::InputSet input_set = verifier_.timed_inputs(guarded);
    const auto verify = [&] {
      guarded.check_guards_and_errors(Status::runtime_error);
      verifier_.verify(guarded, input_set, later_launch, result_);
    };
    excusing_bad_inputs(guarded, input_set, [&] { with_error_suffix(in_timed_launch, verify); });
    result_.cost = cost;
    result_.baseline = is_baseline_ ? cost : baseline_cost;
    review_time(device_, source, result_);
  }

  const Workload& workload_;
  const RunRequest& request_;
  const RunMode& mode_;
  Device& device_;
  RunResult& result_;
  Verifier verifier_;
  Chosen chosen_{};
  bool is_baseline_ = false;
  std::optional<Program> baseline_;
};

}  // namespace

Options options_of(RunRequest& request) {
  return options_of(static_cast<TimedRequest&>(request)) +
         Options{
             {"--no-time", "time", &request.time, "Skip the timing and the baseline"},
             {"--output-dir", "output_dir", &request.output_dir, "Write each output there as NAME.npy"},
         };
}

void perform(const RunRequest& request, Engine& engine, RunResult& result) {
  run_single(request, engine, FileLock::Mode::shared, result, [&](const Workload& workload, Device& device) {
    run_workload(workload, request, engine.builder(), device, result);
  });
}

void run_single(const Request& request, Engine& engine, FileLock::Mode mode, RunResult& result,
                const std::function<void(const Workload&, Device&)>& work) {
  Workload workload = read_workload(request, result);
  Device& device = engine.device_for(workload, result);
  if (request.device == "auto" && device.info().target.on_host) {
    result.note("no GPU was found, so the kernels ran on the host device: " + list_devices().why_no_gpu);
  }
  specialise(workload, device.info().target, result);
  const auto held = engine.lock(device.info(), mode, result);
  work(workload, device);
}

void run_workload(const Workload& workload, const RunRequest& request, Builder& builder, Device& device,
                  RunResult& result, const RunMode& mode) {
  Workload readable = workload;
  RunRequest seeded = request;
  seeded.seed = request.seed.value_or(std::random_device{}());
  allow_value_reads(readable, seeded, device);
  Run(readable, seeded, mode, builder, device, result).execute();
}

}  // namespace kiln
