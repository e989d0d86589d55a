#include "commands/check.hpp"

#include <random>
#include <set>

#include "base/text.hpp"
#include "commands/replay.hpp"
#include "commands/run.hpp"
#include "commands/sanitize.hpp"
#include "os/parallel.hpp"
#include "select/selection.hpp"
#include "verify/shrink.hpp"

namespace kiln {
namespace {

/// For a launch on the host that only serves to place a GPU's fault.
constexpr double emulation_seconds = 10;

class Checker {
 public:
  Checker(const Workload& workload, const VariantSpec& variant, Builder& builder, Device& device, Series& series)
      : workload_(workload),
        request_(workload.request),
        builder_(builder),
        device_(device),
        series_(series),
        source_(workload, variant, *series.seed),
        check_(series.checks.emplace_back(Check{variant.name})) {
    request_.variant = variant.name;
    request_.seed = series.seed;
    check_.why_not_run = kiln::format("its 'when' held for no shape that was drawn: {}", variant.when.text());
    check_.status_if_not_run = Status::invalid_input;
  }

  void run_trials(const std::function<void(int64_t)>& report) {
    const int64_t end = std::min(request_.trials, request_.portion.end);
    for (int64_t first = request_.portion.first; first < end; first += core_count()) {
      std::vector<std::optional<TrialValues>> batch(std::min<int64_t>(core_count(), end - first));
      parallel_for(std::ssize(batch), [&](int64_t i) {
        batch[i] = source_.draw(first + i);
        // Only to fill the cache: whatever goes wrong goes wrong again in its turn.
        if (batch[i]) attempt([&] { build(*batch[i]); });
      });
      for (int64_t i = 0; i < std::ssize(batch); ++i) {
        report(first + i);
        if (!batch[i]) {
          check_.skipped.push_back(
              kiln::format("trial {}: no shape was found that the constraints and 'when' allow", first + i + 1));
        } else if (!run_trial(first + i, *batch[i])) {
          return;
        }
      }
    }
  }

  void run_sanitizer() {
    if (!passing_ || check_.failure) return;
    Result failure{{.spec = series_.spec, .device = series_.device}};
    failure.variant = request_.variant;
    failure.error = attempt([&] { sanitize(request_, workload_.target, build(*passing_).program, check_.sanitized); });
    if (!failure.error) return;
    check_.failure = failure;
    check_.replay = check_command(request_);
  }

 private:
  /// Calls `work` with the task for these values on this target.
  void with_task(const TrialValues& values, const Target& target, Regime regime, Result& result,
                 const std::function<void(const Workload&)>& work) const {
    Request request = request_;
    request.seed = values.seed;
    request.input_scale = values.input_scale;
    request.sampling.seconds = 1e-6;
    request.check = request.time = !request.under_sanitizer;
    if (target.on_host && !workload_.target.on_host)
      request.limits.launch_seconds = request.limits.reference_seconds = emulation_seconds;
    regime.is_trial = true;
    regime.is_varied = values.is_varied;
    Workload workload{request,
                      workload_.spec,
                      workload_.bundle,
                      choices_with(workload_, values),
                      workload_.supplied,
                      workload_.expected,
                      {},
                      {},
                      workload_.device_name,
                      workload_.tuning,
                      regime};
    specialise(workload, target, result);
    work(workload);
  }

  Chosen build(const TrialValues& values) const {
    Chosen chosen{};
    Result ignored;
    with_task(values, workload_.target, {}, ignored,
              [&](const Workload& workload) { chosen = choose_variant(workload, {}, builder_, ignored); });
    return chosen;
  }

  Result run(const TrialValues& values, Device& device, Regime regime) const {
    Result result{{.spec = series_.spec, .device = device.info()}};
    result.error = attempt([&] {
      with_task(values, device.info().target, regime, result,
                [&](const Workload& workload) { run_task(workload, builder_, device, result); });
    });
    return result;
  }

  /// Gives whether the trials go on.
  bool run_trial(int64_t number, const TrialValues& values) {
    const Result result = run(values, device_, {});
    if (result.status() == Status::unsupported) {
      check_.why_not_run = result.error->what();
      check_.status_if_not_run = Status::unsupported;
      // With no kernel built, it is the variant that this device cannot run, and not these values.
      if (!values.is_varied && result.kernels.empty()) return false;
      check_.skipped.push_back(
          kiln::format("trial {} ({}): {}", number + 1, describe_dims(result.dims), result.error->what()));
      return true;
    }
    series_.runs.push_back(result);
    if (result.error) {
      check_.failure = result;
      if (!request_.under_sanitizer) narrow_down(values);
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

  void narrow_down(TrialValues values) {
    const Status status = check_.failure->status();
    Request replay = request_;
    // A fault leaves a GPU unusable, and the host device can also say which access it was.
    const bool emulates = device_.is_lost() && status == Status::runtime_error && request_.limits.trust.native_code;
    const std::unique_ptr<Device> host = emulates ? open_device("host") : nullptr;
    if (host) host->watchdog = device_.watchdog;
    const auto fails = [&](const TrialValues& candidate) {
      if (!host && device_.is_lost()) return false;
      Result result = run(candidate, host ? *host : device_, {.explains = false});
      if (result.status() != status) return false;
      check_.smallest = std::move(result);
      return true;
    };
    const bool may_shrink = status == Status::wrong_result || status == Status::runtime_error ||
                            (values.is_varied && (status == Status::invalid_input || status == Status::compile_error));
    if (may_shrink && (!host || fails(values))) values = shrink(values, source_, fails);
    if (host && check_.smallest) replay.device = "host";

    for (const auto& [name, value] : values.dims) replay.settings.push_back({name, std::to_string(value)});
    for (const auto& [name, value] : values.scalars) replay.settings.push_back({name, kiln::format("{}", value)});
    replay.input_scale = values.input_scale;
    replay.seed = values.seed;
    replay.trials = 1;
    replay.sanitize = false;
    check_.replay = check_command(replay);
  }

  const Workload& workload_;
  Request request_;
  Builder& builder_;
  Device& device_;
  Series& series_;
  TrialSource source_;
  Check& check_;
  std::set<std::string> shapes_;
  std::optional<TrialValues> passing_;
};

}  // namespace

void check_task(const Workload& workload, Builder& builder, Device& device, const Progress& progress, Series& series) {
  const Request& request = workload.request;
  const Problem& problem = workload.spec.problem;
  if (!problem.reference && !problem.verify && workload.expected.empty()) {
    reject({workload.spec.path}, "{} has no 'reference', 'expect' or 'verify', so there is nothing to check against",
           workload.spec.name);
  }
  if (request.sanitize) find_sanitizer(device.info().target);
  series.seed = request.seed.value_or(std::random_device{}());
  Workload shaped = workload;
  Result first;
  specialise(shaped, device.info().target, first);
  for (const std::string& note : first.notes) series.note(note);

  Variants variants = requested_variants(shaped);
  const std::string& only = request.portion.variant;
  std::erase_if(variants, [&](const VariantSpec* variant) { return !only.empty() && variant->name != only; });
  for (size_t i = 0; i < variants.size(); ++i) {
    const auto is_foreign = [&](auto& setting) { return find_named(variants[i]->params, setting.name) == nullptr; };
    if (device.is_lost() || std::ranges::any_of(shaped.instance.param_settings, is_foreign)) {
      series.checks.push_back({.variant = variants[i]->name,
                               .why_not_run = device.is_lost() ? "the GPU is unusable after a fault or a timeout"
                                                               : "-D sets a param that it lacks"});
      continue;
    }
    Checker checker(shaped, *variants[i], builder, device, series);
    checker.run_trials([&](int64_t trial) {
      progress(kiln::format("{}: trial {}", variants[i]->name, trial + 1),
               (static_cast<double>(i) + static_cast<double>(trial) / static_cast<double>(request.trials)) /
                   static_cast<double>(variants.size()));
    });
    if (request.sanitize && request.portion.first == 0) checker.run_sanitizer();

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
