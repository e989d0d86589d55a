#include "evaluate/tuned.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "compile/unit.hpp"

namespace kiln {
namespace {

/// Every step counts, whether or not it runs for this shape, so that all shapes get the same digest.
void pack_sources(const std::vector<StepSpec>& steps, const Limits& limits, Packer& packer) {
  for (const StepSpec& step : steps) {
    if (const auto* loop = std::get_if<LoopSpec>(&step.action)) pack_sources(loop->steps, limits, packer);
    const auto* kernel = std::get_if<KernelSpec>(&step.action);
    if (kernel == nullptr) continue;
    // A source that cannot be read is an error only for a run that needs it.
    const auto failure = attempt([&] { packer(gather_unit(source_of(*kernel, step.where), limits).files); });
    if (failure) packer(std::string("unreadable"));
  }
}

std::string source_digest(const Task& task) {
  Packer packer;
  packer(task.spec.text);
  for (const auto* variants : {&task.spec.variants, &task.spec.inherited}) {
    for (const VariantSpec& variant : *variants) pack_sources(variant.plan.steps, task.request.limits, packer);
  }
  return to_hex(bytes_of(sha256(packer.bytes)));
}

/// The sum over the dims of the logarithms of their ratios.
double distance(const TuningRecord& from, const TuningRecord& to) {
  double sum = 0;
  for (const auto& [name, value] : from.dims) {
    const auto other = to.dims.find(name);
    if (other == to.dims.end() || other->second < 0) return HUGE_VAL;
    sum += std::abs(std::log1p(static_cast<double>(value)) - std::log1p(static_cast<double>(other->second)));
  }
  return sum;
}

std::optional<Configuration> best_in(const TuningRecord& record, const Task& task, const Variants& variants) {
  const auto best = std::ranges::find_if(record.trials, [&](const Trial& trial) {
    return trial.status == Status::ok && std::ranges::count(variants, find_variant(task.spec, trial.point.variant)) > 0;
  });
  return best == record.trials.end() ? std::nullopt : configuration_at(task, best->point);
}

}  // namespace

std::string to_setting(const Value& value) {
  const auto* dtype = std::get_if<DType>(&value);
  return dtype != nullptr ? std::string(name_of(*dtype)) : to_source(value);
}

Point point_of(const Configuration& configuration) {
  Point point{configuration.variant->name};
  for (const auto& tuned : configuration.variant->tune) {
    point.settings[tuned.name] = to_setting(find_named(configuration.params, tuned.name)->value);
  }
  return point;
}

std::optional<Configuration> configuration_at(const Task& task, const Point& point) {
  const VariantSpec* variant = find_variant(task.spec, point.variant);
  if (variant == nullptr) return std::nullopt;
  std::vector<Named<Expression>> settings;
  for (const auto& [name, value] : point.settings) settings.push_back({name, {value, {}, task.request.limits}});
  Configuration configuration{variant, resolve_params(*variant, task.instance, settings)};
  if (!applies(*variant, task.instance, configuration.params)) return std::nullopt;
  return configuration;
}

TuningRecord blank_record(const Task& task) {
  TuningRecord record{{.spec = task.spec.name,
                       .device = kiln::format("{}, {} SMs", task.device_name, task.target.sm_count),
                       .source = source_digest(task),
                       .dtype = std::string(name_of(task.instance.dtype))}};
  for (const auto& [name, value] : task.instance.dims) record.dims[name] = value;
  std::vector<Named<std::string>> skipped;
  const auto untuned = first_choice(automatic_variants(task.spec), task.instance, {}, skipped);
  if (untuned) record.untuned = point_of(*untuned);
  return record;
}

std::vector<Tuned> find_tuned(const Task& task, const Variants& variants, Answer& answer) {
  const bool wanted = task.request.use_tuning && task.instance.param_settings.empty() && !task.device_name.empty();
  if (!wanted || !task.tuning.knows(task.spec.name)) return {};

  const TuningRecord here = blank_record(task);
  std::multimap<double, Tuned> by_distance;
  for (const std::string& path : task.tuning.paths(here.subject)) {
    TuningRecord record;
    if (const auto failure = attempt([&] { record = read_tuning_record(path); })) answer.warn(failure->what());
    if (record.subject != here.subject || record.untuned != here.untuned) continue;
    // A point's params may not work out at another shape; the record then does not apply.
    std::optional<Configuration> best;
    attempt([&] { best = best_in(record, task, variants); });
    if (best) by_distance.emplace(distance(here, record), Tuned{*best, path});
  }
  std::vector<Tuned> found;
  for (auto& entry : by_distance) found.push_back(std::move(entry.second));
  return found;
}

}  // namespace kiln
