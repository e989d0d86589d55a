#include "evaluate/choice.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "evaluate/tuned.hpp"

namespace kiln {
namespace {

/// Fails on a setting that names nothing: no dim, no scalar, and no param of these variants.
void check_settings(const Task& task, const Variants& variants) {
  std::vector<std::string> known = names_of(task.instance.dims);
  std::ranges::move(names_of(task.instance.scalars), std::back_inserter(known));
  for (const VariantSpec* variant : variants) std::ranges::move(names_of(variant->params), std::back_inserter(known));
  for (const auto& setting : task.instance.param_settings) {
    if (std::ranges::count(known, setting.name) > 0) continue;
    reject({}, "'{}' is not a dim, a scalar or a param{}{}", setting.name,
           variants.size() == 1 ? " of the variant '" + variants[0]->name + "'" : "", suggestion(setting.name, known));
  }
}

/// A record from another shape may name a point that cannot be built or launched for this one.
std::optional<Chosen> build_tuned(const Task& task, const Variants& variants, const std::vector<Plan>& others,
                                  Builder& builder, Result& result) {
  for (const Tuned& tuned : find_tuned(task, variants, result)) {
    Result draft = result;
    std::optional<Chosen> chosen;
    if (attempt([&] { chosen = build_configuration(task, tuned.configuration, others, builder, draft); })) continue;
    result = std::move(draft);
    result.tuning_record = tuned.path;
    return chosen;
  }
  return std::nullopt;
}

}  // namespace

bool Configuration::operator==(const Configuration& other) const {
  // The baseline is a copy of its variant, so addresses do not tell.
  return variant->name == other.variant->name &&
         to_string(variant->plan.where) == to_string(other.variant->plan.where) &&
         std::ranges::equal(params, other.params, {}, &Named<Value>::value, &Named<Value>::value);
}

std::optional<Configuration> baseline_of(const Task& task, Answer& answer) {
  const std::optional<VariantSpec>& variant = task.spec.baseline;
  if (!variant) return std::nullopt;
  Configuration baseline{&*variant, resolve_params(*variant, task.instance, {})};
  if (applies(*variant, task.instance, baseline.params)) return baseline;
  answer.note(kiln::format("the baseline '{}' does not apply here", variant->name));
  return std::nullopt;
}

const VariantSpec* find_variant(const Spec& spec, std::string_view name) {
  const VariantSpec* own = find_named(spec.variants, name);
  return own != nullptr ? own : find_named(spec.inherited, name);
}

Variants automatic_variants(const Spec& spec) {
  Variants variants;
  for (const auto& variant : spec.variants.empty() ? spec.inherited : spec.variants) variants.push_back(&variant);
  return variants;
}

Variants requested_variants(const Task& task) {
  const Spec& spec = task.spec;
  Variants variants = automatic_variants(spec);
  if (variants.empty()) reject({spec.path}, "{} has no variants, so there is nothing to run", spec.name);
  if (const std::string& name = task.request.variant; !name.empty()) {
    variants = {find_variant(spec, name)};
    std::vector<std::string> known = names_of(spec.variants);
    std::ranges::move(names_of(spec.inherited), std::back_inserter(known));
    if (variants[0] == nullptr) reject({spec.path}, "unknown variant '{}'{}", name, suggestion(name, known));
  }
  check_settings(task, variants);
  return variants;
}

std::optional<Configuration> first_choice(const Variants& variants, const Instance& instance,
                                          const std::vector<Named<Expression>>& settings,
                                          std::vector<Named<std::string>>& skipped) {
  std::optional<Configuration> fallback;
  const auto skip = [&](const VariantSpec& variant, std::string_view key, const Expression& condition) {
    if (find_named(skipped, variant.name) != nullptr) return;
    skipped.push_back({variant.name, kiln::format("its '{}' does not hold: {}", key, condition.text())});
  };
  for (const VariantSpec* variant : variants) {
    Configuration found{variant, resolve_params(*variant, instance, settings)};
    if (!applies(*variant, instance, found.params)) {
      skip(*variant, "when", variant->when);
      continue;
    }
    // To set a variant's param is to ask for that variant.
    const bool is_set = std::ranges::any_of(settings, [&](auto& set) { return find_named(found.params, set.name); });
    if (is_set || is_preferred(*variant, instance, found.params)) return found;
    skip(*variant, "prefer", variant->prefer);
    if (!fallback) fallback = found;
  }
  if (fallback) std::erase_if(skipped, [&](auto& entry) { return entry.name == fallback->variant->name; });
  return fallback;
}

Chosen build_configuration(const Task& task, const Configuration& configuration, std::vector<Plan> others,
                           Builder& builder, Result& result) {
  const auto& [variant, params] = configuration;
  result.variant = variant->name;
  result.params = params;
  others.insert(others.begin(), build_plan(variant->plan, task.instance, {.params = params}, task.request.limits));
  std::vector<Program> programs = build_programs(std::move(others), builder, task.build_options());
  Chosen chosen{variant, std::move(programs.front())};
  chosen.others.assign(std::make_move_iterator(programs.begin() + 1), std::make_move_iterator(programs.end()));

  report_kernels(chosen.program, result.kernels);
  for (const Program& other : chosen.others) report_kernels(other, result.helpers);
  for (const BuiltKernel& kernel : chosen.program.kernels) {
    for (const Diagnostic& warning : kernel.warnings) result.warn(to_string(warning.where) + ": " + warning.message);
  }
  return chosen;
}

Chosen choose_among(const Task& task, Variants variants, const std::vector<Plan>& others, Builder& builder,
                    Result& result) {
  if (auto tuned = build_tuned(task, variants, others, builder, result)) return std::move(*tuned);

  const VariantSpec* only = variants.size() == 1 ? variants[0] : nullptr;
  std::optional<Error> unsupported;
  while (const auto choice = first_choice(variants, task.instance, task.instance.param_settings, result.skipped)) {
    try {
      return build_configuration(task, *choice, others, builder, result);
    } catch (const Error& error) {
      if (error.status != Status::unsupported || only != nullptr) throw;
      result.skipped.push_back({choice->variant->name, error.what()});
      if (!unsupported) unsupported = error;
      std::erase(variants, choice->variant);
    }
  }
  result.variant.clear();
  if (unsupported) throw Error(*unsupported);
  if (only == nullptr)
    reject({task.spec.path}, "no variant of {} applies to these dims and this dtype", task.spec.name);
  reject(only->when.where(), "the variant '{}' does not apply here: it needs {}", only->name, only->when.text());
}

Chosen choose_variant(const Task& task, const std::vector<Plan>& others, Builder& builder, Result& result) {
  Chosen chosen = choose_among(task, requested_variants(task), others, builder, result);
  check_settings(task, {chosen.variant});
  return chosen;
}

}  // namespace kiln
