#include "commands/bundle.hpp"

#include <algorithm>

#include "base/pack.hpp"
#include "base/text.hpp"
#include "plan/ranges.hpp"
#include "select/selection.hpp"
#include "select/tuning.hpp"
#include "spec/reader.hpp"
#include "trace/tracer.hpp"
#include "verify/verifier.hpp"

namespace kiln {
namespace {

DimRange read_range(const std::string& text) {
  const size_t equals = text.find('=');
  std::vector<int64_t> numbers;
  for (const std::string_view part : split(std::string_view(text).substr(equals + 1), ':')) {
    numbers.push_back(parse_integer(part).value_or(-1));
  }
  if (equals == std::string::npos || numbers.size() < 2 || numbers.size() > 3 || std::ranges::min(numbers) < 0) {
    reject({}, "--range takes NAME=LOW:HIGH or NAME=LOW:HIGH:STEP, not '{}'", text);
  }
  return {text.substr(0, equals), numbers[0], numbers[1], numbers.size() == 3 ? numbers[2] : 1};
}

std::vector<DimRange> ranges_of(const BundleRequest& request) {
  std::vector<DimRange> ranges;
  std::ranges::transform(request.ranges, std::back_inserter(ranges), read_range);
  return ranges;
}

Target target_named(std::string_view arch, const BundleRequest& request) {
  Target target = nominal_target(arch == "host" ? default_arch : arch);
  target.on_host = arch == "host";
  target.sm_count = static_cast<int>(request.sm_count.value_or(target.sm_count));
  return target;
}

std::vector<std::string> cases_to_bundle(const Workload& workload, const BundleRequest& request) {
  if (request.cases.empty() && !request.ranges.empty()) return {""};
  std::vector<std::string> cases = chosen_cases(workload, request.cases);
  // The defaults go along with all the cases, so that the bundle runs with no flags.
  if (request.cases.empty() && !cases.front().empty()) cases.emplace_back();
  return cases;
}

/// Gathers the kernels for one target.
class Collector {
 public:
  Collector(Workload workload, const BundleRequest& request, const Target& target, Builder& builder)
      : workload_(std::move(workload)), request_(request), builder_(builder) {
    workload_.target = target;
  }

  BundleTarget collect(BundleResult& report) {
    records_ = records_to_bundle(workload_, report);
    // First everything that is likely to be wanted, so that it all compiles at once. A failure comes again below, where
    // another variant may take over.
    std::map<std::string, KernelSource> likely;
    for_each_plan(report, [&](const Plan& plan) {
      for (const KernelSource& source : plan.kernels) likely.emplace(identity_of(source), source);
    });
    std::vector<KernelSource> sources;
    for (auto& entry : likely) sources.push_back(std::move(entry.second));
    attempt([&] { builder_.build(sources, workload_.build_options()); });

    const int64_t shapes = for_each_plan(report, [&](const Plan& plan) { add(plan); });
    report.parts.push_back({BundleTarget{workload_.target}.name(), shapes, std::ssize(kernels_)});
    if (!records_.empty())
      report.note(
          kiln::format("{} follows {}", report.parts.back().arch, count_of(std::ssize(records_), "tuning record")));
    kernels_.merge(launchers_);
    return {.target = workload_.target, .kernels = std::move(kernels_), .tuning_records = pack(records_)};
  }

 private:
  void add(const Plan& plan) {
    for (const KernelSource& source : plan.launchers) {
      const auto [entry, is_new] = launchers_.try_emplace(launcher_identity(source));
      if (is_new)
        entry->second.binary = pack_named(build_launcher(source, builder_.cache(), workload_.build_options()));
    }
    std::vector<const KernelInterface*> interfaces;
    for (const KernelSource& source : plan.kernels) {
      const std::string identity = identity_of(source);
      if (!kernels_.contains(identity)) {
        const BuiltKernel built = build_kernels({&source, 1}, builder_, workload_.build_options()).front();
        kernels_.emplace(identity, to_bundled(built));
        interfaces_.emplace(identity, built);
      }
      interfaces.push_back(&interfaces_.at(identity));
    }
    check_launches(plan, [&](size_t i) -> auto& { return *interfaces[i]; }, workload_.target);
  }

  /// Gives the number of shapes. Those that a launcher refuses are left out, unless it refuses all.
  int64_t for_each_plan(Answer& answer, const std::function<void(const Plan&)>& take) {
    int64_t shapes = 0;
    std::vector<Error> refusals;
    for (const std::string& case_name : cases_to_bundle(workload_, request_)) {
      for (const std::string& dtype : request_.dtypes.empty() ? std::vector<std::string>{""} : request_.dtypes) {
        InstanceOptions choices = workload_.choices;
        choices.case_name = case_name;
        if (!dtype.empty()) choices.dtype = read_dtype(dtype, {});
        for_each_shape(workload_.spec, choices, workload_.target, ranges_of(request_), request_.limits.shapes,
                       [&](auto& instance) {
                         workload_.instance = instance;
                         const std::optional<Error> error = attempt([&] {
                           with_error_suffix(kiln::format(" (for {})", describe_dims(instance.dims)),
                                             [&] { take_plans(answer, take); });
                           ++shapes;
                         });
                         if (error && !contains(error->what(), refusal_prefix)) throw Error(*error);
                         if (error) refusals.push_back(*error);
                       });
      }
    }
    if (refusals.empty()) return shapes;
    if (shapes == 0) throw Error(refusals[0]);
    answer.note(kiln::format("the bundle lacks {}; {}", count_of(std::ssize(refusals), "shape"), refusals[0].what()));
    return shapes;
  }

  void take_plans(Answer& answer, const std::function<void(const Plan&)>& take) const {
    const auto take_variant = [&](const Configuration& choice) {
      take(workload_.plan(choice.variant->plan, {.params = choice.params}));
    };
    std::vector<Named<std::string>> skipped;
    Alternatives alternatives{workload_.spec, workload_.instance, requested_variants(workload_)};
    // The spec's own choice goes in too, for a run with --no-tuning.
    choose(alternatives, skipped, take_variant);
    alternatives.tuned = nearest_tuned(of_dtype(records_, workload_.instance.dtype), workload_.spec, workload_.instance,
                                       alternatives.variants);
    if (!alternatives.tuned.empty()) choose(alternatives, skipped, take_variant);
    const VerificationPlans verification(workload_, true);
    std::ranges::for_each(verification.all, take);
    // `run` gets by without this one, as it does when the reference fails at that precision.
    if (verification.reference && workload_.instance.dtype != DType::f64)
      attempt([&] { take(plan_at_working_precision(workload_)); });
    if (const auto baseline = baseline_of(workload_, answer); baseline && !workload_.target.on_host)
      take_variant(*baseline);
  }

  Workload workload_;
  const BundleRequest& request_;
  Builder& builder_;
  TuningRecords records_;
  std::map<std::string, BundledKernel> kernels_;
  std::map<std::string, BundledKernel> launchers_;
  std::map<std::string, KernelInterface> interfaces_;
};

}  // namespace

Options options_of(BundleRequest& request) {
  const OptionRules list{.takes_commas = true};
  return without(options_of(static_cast<Request&>(request)),
                 {"--case", "--dtype", "--device", "--input", "--expect", "--timeout"}) +
         Options{
             {"-o,--output", "", &request.output, "The file to write; by default NAME.bundle"},
             {"--arch", "", &request.archs, "Such as sm_80,sm_90, or host; sm_90 by default", list},
             {"--dtype", "", &request.dtypes, "Such as f32,f16", list},
             {"--case", "", &request.cases, "Some cases, in place of all", list},
             {"--range",
              "",
              &request.ranges,
              "Each such value of a dim, both ends included",
              {.form = "NAME=LOW:HIGH[:STEP]", .takes_commas = true}},
             {"--sm-count",
              "",
              &request.sm_count,
              "The card's SMs; by default those of a typical one",
              {.most = INT32_MAX}},
         };
}

void perform(const BundleRequest& request, Engine& engine, BundleResult& report) {
  const std::vector<DimRange> ranges = ranges_of(request);
  Workload workload = read_workload(request, report);
  workload.builder = &engine.builder();
  workload.tuning = engine.tuning();
  if (workload.bundle) reject({request.spec}, "this is a bundle already; give the spec that it was made from");
  check_ranges(workload.spec, ranges);
  if (const int64_t count = count_shapes(ranges); count > request.limits.shapes) {
    reject({}, "the ranges make {} shapes, more than {} (--max-shapes); a dim that is passed at launch needs no range",
           count, request.limits.shapes);
  }
  const std::string path = request.output.empty() ? base_name(workload.spec.name) + ".bundle" : request.output;
  if (file_exists(path) && !is_bundle(path)) reject({path}, "this file is not a bundle, so it is not written over");

  Bundle bundle{workload.spec.files};
  std::vector<Target> targets;
  for (const std::string& arch : request.archs) targets.push_back(target_named(trim(arch), request));
  if (targets.empty()) targets.push_back(target_named(default_arch, request));
  for (const Target& target : targets) {
    engine.progress()(BundleTarget{target}.name(),
                      static_cast<double>(bundle.targets.size()) / static_cast<double>(targets.size()));
    bundle.targets.push_back(Collector(workload, request, target, engine.builder()).collect(report));
  }
  report.bytes = write_bundle(path, std::move(bundle));
  report.path = path;
}

}  // namespace kiln
