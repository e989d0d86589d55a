#include "select/selection.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "select/tuning.hpp"

namespace kiln {
namespace {

/// Fails on a setting that names nothing: no dim, no scalar, and no param of these variants.
void check_settings(const Instance& instance, const Variants& variants) {
  std::vector<std::string> known = names_of(instance.dims);
  std::ranges::move(names_of(instance.scalars), std::back_inserter(known));
  for (const VariantSpec* variant : variants) std::ranges::move(names_of(variant->params), std::back_inserter(known));
  for (const auto& setting : instance.param_settings) {
    if (std::ranges::count(known, setting.name) > 0) continue;
    reject({}, "'{}' is not a dim, a scalar or a param{}{}", setting.name,
           variants.size() == 1 ? " of the variant '" + variants[0]->name + "'" : "", suggestion(setting.name, known));
  }
}

}  // namespace

bool Configuration::operator==(const Configuration& other) const {
  // The baseline is a copy of its variant, so addresses do not tell.
  return variant->name == other.variant->name &&
         to_string(variant->plan.where) == to_string(other.variant->plan.where) &&
         std::ranges::equal(params, other.params, {}, &Named<Value>::value, &Named<Value>::value);
}

std::optional<Configuration> baseline_of(const Workload& workload, Answer& answer) {
  const std::optional<VariantSpec>& variant = workload.spec.baseline;
  if (!variant) return std::nullopt;
  Configuration baseline{&*variant, resolve_params(*variant, workload.instance, {})};
  if (applies(*variant, workload.instance, baseline.params)) return baseline;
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

Variants requested_variants(const Spec& spec, const std::string& name, const Instance& instance) {
  Variants variants = automatic_variants(spec);
  if (variants.empty()) reject({spec.path}, "{} has no variants, so there is nothing to run", spec.name);
  if (!name.empty()) {
    variants = {find_variant(spec, name)};
    std::vector<std::string> known = names_of(spec.variants);
    std::ranges::move(names_of(spec.inherited), std::back_inserter(known));
    if (variants[0] == nullptr) reject({spec.path}, "unknown variant '{}'{}", name, suggestion(name, known));
  }
  check_settings(instance, variants);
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
  // To set a variant's param is to ask for that variant.
  const auto is_asked_for = [&](const VariantSpec* variant) {
    return std::ranges::any_of(settings, [&](auto& set) { return find_named(variant->params, set.name); }) &&
           applies(*variant, instance, resolve_params(*variant, instance, settings));
  };
  const auto asked_for = std::ranges::find_if(variants, is_asked_for);
  for (const VariantSpec* variant : variants) {
    Configuration found{variant, resolve_params(*variant, instance, settings)};
    if (!applies(*variant, instance, found.params)) {
      skip(*variant, "when", variant->when);
      continue;
    }
    if (asked_for != variants.end() && variant == *asked_for) return found;
    if (is_preferred(*variant, instance, found.params)) {
      if (asked_for == variants.end()) return found;
      continue;
    }
    skip(*variant, "prefer", variant->prefer);
    if (!fallback) fallback = found;
  }
  if (fallback) std::erase_if(skipped, [&](auto& entry) { return entry.name == fallback->variant->name; });
  return fallback;
}

Chosen build_configuration(const Workload& workload, const Configuration& configuration, std::vector<Plan> helpers,
                           Builder& builder, CompileResult& result) {
  const auto& [variant, params] = configuration;
  result.variant = variant->name;
  result.params = params;
  helpers.insert(helpers.begin(), workload.plan(variant->plan, {.params = params}));
  for (const std::string& note : helpers.front().notes) result.note(note);
  if (helpers.front().reads_values) {
    result.warn(
        "the launcher reads from the device, so every launch has the same inputs, and times leave out its waits and "
        "its work on the host");
  }
  std::vector<Program> programs = build_programs(std::move(helpers), builder, workload.build_options());
  Chosen chosen{variant, std::move(programs.front())};
  chosen.helpers.assign(std::make_move_iterator(programs.begin() + 1), std::make_move_iterator(programs.end()));

  report_kernels(chosen.program, result.kernels);
  for (const Program& other : chosen.helpers) report_kernels(other, result.helpers);
  result.arch = workload.target.arch_name;
  for (const BuiltKernel& kernel : chosen.program.kernels) {
    // The kernel with a suffix, as in sm_90a, is the one that decides where the variant runs.
    if (kernel.binary.arch.size() > result.arch.size()) result.arch = kernel.binary.arch;
    if (!kernel.note.empty()) result.note(kernel.note);
    for (const Diagnostic& warning : kernel.warnings) result.warn(to_string(warning.where) + ": " + warning.message);
  }
  return chosen;
}

std::string choose(Alternatives candidates, std::vector<Named<std::string>>& skipped,
                   const std::function<void(const Configuration&)>& build) {
  auto& [spec, instance, variants, tuned] = candidates;
  // A record from another shape may name a point that cannot be built or launched for this one.
  for (const Tuned& candidate : tuned) {
    if (!attempt([&] { build(candidate.configuration); })) return candidate.path;
  }
  const VariantSpec* only = variants.size() == 1 ? variants[0] : nullptr;
  std::optional<Error> unsupported;
  while (const auto choice = first_choice(variants, instance, instance.param_settings, skipped)) {
    try {
      build(*choice);
      return "";
    } catch (const Error& error) {
      if (error.status != Status::unsupported || only != nullptr) throw;
      std::erase_if(skipped, [&](auto& entry) { return entry.name == choice->variant->name; });
      skipped.push_back({choice->variant->name, error.what()});
      if (!unsupported) unsupported = error;
      std::erase(variants, choice->variant);
    }
  }
  if (unsupported) throw Error(*unsupported);
  if (only == nullptr) reject({spec.path}, "no variant of {} applies to these dims and this dtype", spec.name);
  reject(only->when.where(), "the variant '{}' does not apply here: it needs {}", only->name, only->when.text());
}

Chosen choose_among(const Workload& workload, const Variants& variants, const std::vector<Plan>& helpers,
                    Builder& builder, CompileResult& result) {
  Chosen chosen{};
  result.tuning_record = choose(
      {workload.spec, workload.instance, variants, find_tuned(workload, variants, result)}, result.skipped,
      [&](const Configuration& choice) { chosen = build_configuration(workload, choice, helpers, builder, result); });
  return chosen;
}

Chosen choose_variant(const Workload& workload, const std::vector<Plan>& helpers, Builder& builder,
                      CompileResult& result) {
  Chosen chosen = choose_among(workload, requested_variants(workload), helpers, builder, result);
  check_settings(workload.instance, {chosen.variant});
  return chosen;
}

}  // namespace kiln
