#include "select/tuning.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "os/files.hpp"
#include "source/unit.hpp"

namespace kiln {
namespace {

/// Every step counts, whether or not it runs for this shape, so that all shapes get the same digest.
void pack_sources(const std::vector<StepSpec>& steps, const Limits& limits, Packer& packer) {
  for_each_step(steps, [&](const StepSpec& step) {
    const auto* launcher = std::get_if<LauncherSpec>(&step.action);
    if (launcher != nullptr) attempt([&] { packer(gather_unit(source_of(launcher->function), limits).files); });
    const auto* kernel = std::get_if<KernelSpec>(&step.action);
    if (kernel == nullptr) return;
    // A source that cannot be read is an error only for a run that needs it.
    const auto failure = attempt([&] { packer(gather_unit(source_of(*kernel), limits).files); });
    if (failure) packer(std::string("unreadable"));
  });
}

std::string source_digest(const Workload& workload) {
  std::string text;
  for (const auto& file : workload.spec.files) text += file.value;
  Packer packer;
  packer(text);
  for (const auto* variants : {&workload.spec.variants, &workload.spec.inherited}) {
    for (const VariantSpec& variant : *variants) pack_sources(variant.plan.steps, workload.request.limits, packer);
  }
  return to_hex(bytes_of(sha256(packer.bytes)));
}

std::string size_of_card(const Target& target) { return kiln::format(", {} SMs", target.sm_count); }

TuningSubject subject_of(const Workload& workload) {
  return {.spec = workload.spec.name,
          .device = workload.device_name + size_of_card(workload.target),
          .source = source_digest(workload),
          .dtype = std::string(name_of(workload.instance.dtype))};
}

TuningPoint untuned_point(const Spec& spec, const Instance& instance) {
  std::vector<Named<std::string>> skipped;
  const auto untuned = first_choice(automatic_variants(spec), instance, {}, skipped);
  return untuned ? point_of(*untuned) : TuningPoint{};
}

/// The sum over the dims of the logarithms of their ratios.
double distance(const Instance& from, const TuningRecord& to) {
  double sum = 0;
  for (const auto& [name, value] : from.dims) {
    const auto other = to.dims.find(name);
    if (other == to.dims.end() || other->second < 0) return HUGE_VAL;
    sum += std::abs(std::log1p(static_cast<double>(value)) - std::log1p(static_cast<double>(other->second)));
  }
  return sum;
}

}  // namespace

std::string to_setting(const Value& value) {
  const auto* dtype = std::get_if<DType>(&value);
  return dtype != nullptr ? std::string(name_of(*dtype)) : to_source(value);
}

TuningPoint point_of(const Configuration& configuration) {
  TuningPoint point{configuration.variant->name};
  for (const auto& tuned : configuration.variant->tune) {
    point.settings[tuned.name] = to_setting(find_named(configuration.params, tuned.name)->value);
  }
  return point;
}

std::optional<Configuration> configuration_at(const Spec& spec, const Instance& instance, const TuningPoint& point) {
  const VariantSpec* variant = find_variant(spec, point.variant);
  if (variant == nullptr) return std::nullopt;
  std::vector<Named<Expression>> settings;
  for (const auto& [name, value] : point.settings) settings.push_back({name, {value, {}, {}}});
  Configuration configuration{variant, resolve_params(*variant, instance, settings)};
  if (!applies(*variant, instance, configuration.params)) return std::nullopt;
  return configuration;
}

TuningRecord blank_record(const Workload& workload) {
  TuningRecord record{.subject = subject_of(workload), .untuned = untuned_point(workload.spec, workload.instance)};
  for (const auto& [name, value] : workload.instance.dims) record.dims[name] = value;
  return record;
}

TuningRecords read_records(const Workload& workload, Answer& answer) {
  const bool wanted =
      workload.request.use_tuning && workload.instance.param_settings.empty() && !workload.device_name.empty();
  const auto& given = workload.request.records;
  if (wanted && workload.bundle) {
    const std::string& packed = workload.bundle->target_for(workload.target).tuning_records;
    return packed.empty() ? TuningRecords{} : of_dtype(unpack<TuningRecords>(packed), workload.instance.dtype);
  }
  if (!wanted || (given ? given->empty() : !workload.tuning.knows(workload.spec.name))) return {};

  const TuningSubject subject = subject_of(workload);
  TuningRecords records = given.value_or(TuningRecords{});
  std::erase_if(records, [&](auto& record) { return record.value.subject != subject; });
  if (given) return records;
  for (const std::string& path : workload.tuning.paths(subject)) {
    TuningRecord record;
    if (const auto failure = attempt([&] { record = read_tuning_record(path); })) answer.warn(failure->what());
    if (record.subject == subject) records.push_back({path, std::move(record)});
  }
  return records;
}

TuningRecords records_to_bundle(const Workload& workload, Answer& answer) {
  if (!workload.request.use_tuning || !workload.tuning.knows(workload.spec.name)) return {};
  const std::string source = source_digest(workload);
  TuningRecords records;
  for (const std::string& path : workload.tuning.paths(workload.spec.name)) {
    TuningRecord record;
    if (const auto failure = attempt([&] { record = read_tuning_record(path); })) answer.warn(failure->what());
    if (record.subject.source != source || !record.subject.device.ends_with(size_of_card(workload.target))) continue;
    records.push_back({base_name(path) + " in the bundle", std::move(record)});
  }
  return records;
}

TuningRecords of_dtype(TuningRecords records, DType dtype) {
  std::erase_if(records, [&](auto& record) { return record.value.subject.dtype != name_of(dtype); });
  return records;
}

std::vector<Tuned> nearest_tuned(const TuningRecords& records, const Spec& spec, const Instance& instance,
                                 const Variants& variants) {
  if (records.empty()) return {};
  const TuningPoint untuned = untuned_point(spec, instance);
  std::multimap<double, Tuned> by_distance;
  for (const auto& [path, record] : records) {
    const auto best = std::ranges::find_if(record.trials, [&](const TuningTrial& trial) {
      return trial.status == Status::ok && std::ranges::count(variants, find_variant(spec, trial.point.variant)) > 0;
    });
    if (record.untuned != untuned || best == record.trials.end()) continue;
    // A point's params may not work out at another shape; the record then does not apply.
    std::optional<Configuration> configuration;
    attempt([&] { configuration = configuration_at(spec, instance, best->point); });
    if (configuration) by_distance.emplace(distance(instance, record), Tuned{*configuration, path});
  }
  std::vector<Tuned> found;
  for (auto& entry : by_distance) found.push_back(std::move(entry.second));
  return found;
}

}  // namespace kiln
