#include "commands/check.hpp"

#include <deque>
#include <random>
#include <set>
#include <thread>

#include "base/quantile.hpp"
#include "base/text.hpp"
#include "commands/replay.hpp"
#include "commands/run.hpp"
#include "commands/sanitize.hpp"
#include "commands/trial_runner.hpp"
#include "device/host/host_device.hpp"
#include "os/parallel.hpp"
#include "verify/ramp_schedule.hpp"
#include "verify/repair/repair.hpp"
#include "verify/shrink.hpp"

namespace kiln {
namespace {

constexpr int64_t fewest_trials_to_emulate = 8;
/// A failure on more than this is not tried again on the host.
constexpr double most_emulated_elements = 1 << 24;

double compile_seconds(const RunResult& result) {
  double seconds = 0;
  for (const auto* kernels : {&result.kernels, &result.helpers}) {
    for (const KernelReport& kernel : *kernels)
      seconds += kernel.origin == Origin::compiled ? kernel.compile_ms / 1e3 : 0;
  }
  return seconds;
}

bool has_launches(const RunResult& result) { return !result.cost || result.cost->launches > 0; }

std::string describe_trial(const RunResult& result) {
  std::string text = describe_dims(result.dims);
  if (result.input_scale != 1) text += kiln::format(", inputs times {:g}", result.input_scale);
  return result.pattern.empty() ? text : text + ", pattern " + result.pattern;
}

class Checker {
 public:
  Checker(const Workload& workload, CheckRequest request, const VariantSpec& variant, Builder& builder, Device& device,
          CheckResult& series)
      : workload_(workload),
        request_(std::move(request)),
        builder_(builder),
        device_(device),
        runner_(workload, request_, builder, series),
        series_(series),
        source_(workload, variant,
                {.input_scale = request_.input_scale, .seed = *series.seed, .pattern = request_.pattern},
                request_.jitter),
        check_(series.checks.emplace_back(Check{variant.name})) {
    request_.variant = variant.name;
    request_.seed = series.seed;
    check_.why_not_run = kiln::format("its 'when' held for no shape that was drawn: {}", variant.when.text());
    check_.status_if_not_run = Status::invalid_input;
  }

  void run_trials(const std::function<void(int64_t)>& report) {
    // The host device needs binaries of its own, which can be compiled while the GPU is busy.
    std::vector<std::jthread> compilers;
    for (const TrialValues& values : emulated_trials(source_.draw(0)))
      compilers.emplace_back([this, values] { runner_.compile_ahead(values, host_device_info().target); });
    const int64_t end = std::min(request_.trials, request_.end);
    const int64_t batch_size = 2 * int64_t{core_count()};
    for (int64_t first = request_.first; first < end; first += batch_size) {
      std::vector<std::optional<TrialValues>> batch(std::min(batch_size, end - first));
      std::vector<Ramp> ramps(batch.size());
      parallel_for(std::ssize(batch), [&](int64_t i) {
        ramps[i] = source_.ramp(first + i);
        const std::vector<TrialValues>& steps = ramps[i].steps;
        if (steps.empty()) batch[i] = source_.draw(first + i);
        if (batch[i]) runner_.compile_ahead(*batch[i], workload_.target);
        // Later steps may never be reached, and so get only the cores that there are to spare.
        parallel_for(std::min<int64_t>(std::ssize(steps), core_count() / 2),
                     [&](int64_t k) { runner_.compile_ahead(steps[k], workload_.target); });
      });
      for (int64_t i = 0; i < std::ssize(batch); ++i) {
        report(first + i);
        if (!ramps[i].steps.empty()) {
          if (!run_ramp(first + i, ramps[i])) return;
        } else if (!batch[i]) {
          check_.skipped.push_back(
              kiln::format("trial {}: no shape was found that the constraints and 'when' allow", first + i + 1));
        } else if (!run_trial(first + i, *batch[i])) {
          return;
        }
      }
    }
  }

  /// A GPU often runs a kernel that lacks a barrier as if it had one. The host device does not.
  void run_emulated_trials() {
    if (check_.failure) return;
    for (const TrialValues& values : emulated_trials(passing_)) {
      const std::unique_ptr<Device> host = open_host();
      const RunResult result = runner_.run(values, *host, true);
      if (result.status() == Status::wrong_result || result.status() == Status::runtime_error) {
        series_.runs.push_back(result);
        check_.failure = result;
        return narrow_down(values, host.get());
      }
      if (result.error) return;
      ++check_.emulated;
    }
  }

  void run_sanitizer() {
    if (!passing_ || check_.failure) return;
    RunResult failure = series_.blank_run();
    failure.variant = request_.variant;
    failure.error = attempt(
        [&] { sanitize(request_, workload_.target, runner_.build(*passing_, workload_.target), check_.sanitized); });
    if (!failure.error) return;
    check_.failure = failure;
    check_.replay = check_command(request_);
  }

 private:
  [[nodiscard]] std::unique_ptr<Device> open_host() const {
    std::unique_ptr<Device> host = open_device("host");
    host->watchdog = device_.watchdog;
    return host;
  }

  /// The small trials that run on the host after those on a GPU. `first` is the first trial to pass on the GPU.
  [[nodiscard]] std::vector<TrialValues> emulated_trials(const std::optional<TrialValues>& first) const {
    if (!first || request_.first != 0 || workload_.target.on_host || !can_emulate()) return {};
    std::vector<TrialValues> trials;
    for (const TrialValues& drawn : {*first, source_.draw(4).value_or(*first)}) {
      const TrialValues values = source_.reduced(drawn);
      if (source_.elements(values) > most_emulated_elements / 64) break;
      trials.push_back(values);
    }
    return trials;
  }

  [[nodiscard]] bool can_emulate() const {
    return !workload_.bundle && request_.limits.trust.native_code && !request_.under_sanitizer &&
           request_.trials >= fewest_trials_to_emulate;
  }

  /// These three give whether the trials go on.
  bool run_trial(int64_t number, const TrialValues& values) {
    const Stopwatch watch;
    RunResult result = runner_.run(values, device_, true);
    if (!result.error) trial_seconds_.push_back(watch.seconds() - compile_seconds(result));
    // A failure that does not need the special values is easier to understand without them.
    const bool is_special = values.input_scale != request_.input_scale || values.pattern != request_.pattern;
    if (result.error && result.status() != Status::unsupported && is_special && !device_.is_lost()) {
      TrialValues plain = values;
      plain.input_scale = request_.input_scale;
      plain.pattern = request_.pattern;
      if (RunResult again = runner_.run(plain, device_, true); again.status() == result.status())
        return record(number, plain, again);
    }
    return record(number, values, result);
  }

  /// On a GPU an ordinary trial's time goes mostly on the CPU's work, which a large shape does only for a sample.
  [[nodiscard]] double seconds_for(const Ramp& ramp) const {
    const double usual = trial_seconds_.empty() ? 0 : quantile(trial_seconds_, 0.5);
    const double seconds = workload_.target.on_host ? 12 * usual + 0.06 : 2 * usual + (ramp.raises_all ? 0.4 : 0.07);
    return seconds * std::max(static_cast<double>(request_.trials) / 24, 1.0);
  }

  /// Goes on to larger shapes while the time of the last one promises that the next is quick. Only the last counts.
  bool run_ramp(int64_t number, const Ramp& ramp) {
    std::vector<double> work;
    for (const TrialValues& values : ramp.steps) work.push_back(source_.work(values));
    RampSchedule schedule(std::move(work), seconds_for(ramp));
    std::optional<std::pair<TrialValues, RunResult>> last;
    for (std::optional<size_t> step = 0; step;) {
      const Stopwatch watch;
      const RunResult result = runner_.run(ramp.steps[*step], device_, true);
      if (result.status() == Status::unsupported && last) break;
      last.emplace(ramp.steps[*step], result);
      step = result.error ? std::nullopt : schedule.after(*step, watch.seconds() - compile_seconds(result));
    }
    const auto& [values, result] = *last;
    if (!result.error && describe_dims(values.dims) != describe_dims(ramp.steps.back().dims)) {
      series_.note(
          kiln::format("'{}' was tried at {} and not at the top of the range of {}, for lack of time or memory",
                       check_.variant, describe_dims(values.dims), join(ramp.dims, " and ")));
    }
    return record(number, values, result);
  }

  bool record(int64_t number, const TrialValues& values, const RunResult& result) {
    if (result.status() == Status::unsupported) {
      const bool is_refusal = contains(result.error->what(), refusal_prefix);
      check_.why_not_run = result.error->what() + (is_refusal ? " (" + to_string(result.error->where) + ")" : "");
      check_.status_if_not_run = Status::unsupported;
      // With no kernel built, it is the variant that this device cannot run, and not these values.
      if (!values.is_varied && result.kernels.empty() && !is_refusal) return false;
      check_.skipped.push_back(
          kiln::format("trial {} ({}): {}", number + 1, describe_trial(result), result.error->what()));
      return true;
    }
    series_.runs.push_back(result);
    if (result.error) {
      check_.failure = result;
      // A fault leaves a GPU unusable, and the host device can also say which access it was.
      const bool emulates = device_.is_lost() && result.status() == Status::runtime_error &&
                            request_.limits.trust.native_code && source_.elements(values) <= most_emulated_elements;
      if (!request_.under_sanitizer) narrow_down(values, emulates ? open_host().get() : nullptr);
      return false;
    }
    ++check_.passed;
    if (!passing_) passing_ = values;
    shapes_.insert(describe_dims(result.dims));
    check_.shapes = std::ssize(shapes_);
    check_.tolerance_used = std::max(check_.tolerance_used, result.tolerance_used());
    // Those about values that Kiln chose would only be noise.
    for (const std::string& warning : values.is_varied ? std::vector<std::string>{} : result.warnings)
      series_.warn(warning);
    return true;
  }

  /// On `host`, if that is not null.
  void narrow_down(TrialValues values, Device* host) {
    const Status status = check_.failure->status();
    CheckRequest replay = request_;
    const auto fails = [&](const TrialValues& candidate) {
      if (host == nullptr && device_.is_lost()) return false;
      RunResult result = runner_.run(candidate, host != nullptr ? *host : device_, false);
      // A shape that is too small for any launch fails for a reason of its own.
      if (result.status() != status || (has_launches(*check_.failure) && !has_launches(result))) return false;
      check_.smallest = std::move(result);
      return true;
    };
    const bool may_shrink = status == Status::wrong_result || status == Status::runtime_error ||
                            (values.is_varied && (status == Status::invalid_input || status == Status::compile_error));
    const TrialValues failing = values;
    if (may_shrink && (host == nullptr || fails(values))) values = shrink(values, source_, fails);
    if (can_emulate() && !request_.skips_repair) repair({values, failing});
    if (host != nullptr && check_.smallest) {
      replay.device = "host";
      replay.allows_early_returns = runner_.request_for(values, host->info().target).allows_early_returns;
    }

    for (const auto& [name, value] : values.dims) replay.settings.push_back({name, std::to_string(value)});
    for (const auto& [name, value] : values.scalars) replay.settings.push_back({name, kiln::format("{}", value)});
    replay.input_scale = values.input_scale;
    replay.pattern = values.pattern;
    replay.seed = values.seed;
    replay.trials = 1;
    replay.sanitize = replay.skips_repair = false;
    check_.replay = check_command(replay);
  }

  /// An edited kernel may well fault, so it only ever runs on the host device.
  void repair(std::vector<TrialValues> trials) {
    const auto is_large = [&](const TrialValues& values) {
      return source_.elements(values) > most_emulated_elements / 64;
    };
    if (!may_have_repair(*check_.failure) || is_large(trials[0])) return;
    for (int64_t number = 0; number < std::min(request_.trials, CheckRequest().trials); ++number) {
      if (const auto drawn = source_.draw(number)) trials.push_back(source_.reduced(*drawn));
    }
    std::erase_if(trials, is_large);
    const std::unique_ptr<Device> host = open_host();
    std::deque<RepairTrial> prepared;
    attempt([&] {
      for (const TrialValues& values : trials) {
        CompileResult ignored;
        prepared.emplace_back(runner_.request_for(values, host->info().target), [&](const Request& request) {
          return runner_.workload_for(values, request, host->info().target, ignored);
        });
      }
      add_repair(prepared, builder_, *host, *check_.failure);
    });
  }

  const Workload& workload_;
  CheckRequest request_;
  Builder& builder_;
  Device& device_;
  TrialRunner runner_;
  CheckResult& series_;
  TrialSource source_;
  Check& check_;
  std::set<std::string> shapes_;
  std::optional<TrialValues> passing_;
  std::vector<double> trial_seconds_;  ///< of those that passed, without compiling
};

}  // namespace

Options options_of(CheckRequest& request) {
  return without(options_of(static_cast<VerifyRequest&>(request)), {"--no-check"}) +
         Options{
             {"--trials", "trials", &request.trials, "For each variant", {.least = 1, .most = 1e6}},
             {"--jitter", "jitter", &request.jitter, "How far dims stray, as a share", {.least = 0, .most = 1}},
             {"--sanitize", "sanitize", &request.sanitize, "Also run under compute-sanitizer"},
             {"--skip-repair", "skip_repair", &request.skips_repair,
              "Do not look for an edit that makes a failing kernel pass"},
             {"--under-sanitizer", "", &request.under_sanitizer, ""},
         };
}

void perform(const CheckRequest& request, Engine& engine, CheckResult& result) {
  run_series(request, engine, FileLock::Mode::shared, result, [&](const Workload& workload, Device& device) {
    check_workload(workload, request, engine, device, result);
  });
}

void check_workload(const Workload& workload, const CheckRequest& request, Engine& engine, Device& device,
                    CheckResult& series) {
  const Problem& problem = workload.spec.problem;
  if (!problem.reference && !problem.verify && workload.expected.empty()) {
    reject({workload.spec.path}, "{} has no 'reference', 'expect' or 'verify', so there is nothing to check against",
           workload.spec.name);
  }
  if (request.sanitize) find_sanitizer(device.info().target);
  series.seed = request.seed.value_or(std::random_device{}());
  Workload shaped = workload;
  RunResult first;
  specialise(shaped, device.info().target, first);
  for (const std::string& note : first.notes) series.note(note);

  Variants variants = requested_variants(shaped);
  const std::string& only = request.only_variant;
  std::erase_if(variants, [&](const VariantSpec* variant) { return !only.empty() && variant->name != only; });
  for (size_t i = 0; i < variants.size(); ++i) {
    const auto is_foreign = [&](auto& setting) { return find_named(variants[i]->params, setting.name) == nullptr; };
    if (device.is_lost() || std::ranges::any_of(shaped.instance.param_settings, is_foreign)) {
      series.checks.push_back({.variant = variants[i]->name,
                               .why_not_run = device.is_lost() ? "the GPU is unusable after a fault or a timeout"
                                                               : "-D sets a param that it lacks"});
      continue;
    }
    Checker checker(shaped, request, *variants[i], engine.builder(), device, series);
    checker.run_trials([&](int64_t trial) {
      engine.progress()(kiln::format("{}: trial {}", variants[i]->name, trial + 1),
                        (static_cast<double>(i) + static_cast<double>(trial) / static_cast<double>(request.trials)) /
                            static_cast<double>(variants.size()));
    });
    checker.run_emulated_trials();
    if (request.sanitize && request.first == 0) checker.run_sanitizer();

    Check& check = series.checks.back();
    if (check.passed > 0 || check.failure) check.why_not_run.clear();
    if (check.passed > 0 && !check.failure && std::ssize(check.skipped) > check.passed) {
      series.warn(kiln::format("most of the trials of '{}' were skipped", check.variant));
    }
    if (check.failure && !series.error) series.error = check.failure->error;
  }
  if (!series.runs.empty()) return;
  const Check& check = series.checks.at(0);
  fail(check.status_if_not_run, {workload.spec.path}, "no trial could be run; {}: {}", check.variant,
       check.why_not_run);
}

}  // namespace kiln
