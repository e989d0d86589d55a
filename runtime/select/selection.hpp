// Which variant runs, and with what params.
#pragma once

#include "select/workload.hpp"

namespace kiln {

using Variants = std::vector<const VariantSpec*>;

/// The variant that `--variant` would mean by this name, or null.
const VariantSpec* find_variant(const Spec& spec, std::string_view name);

/// Those that the automatic choice is among.
Variants automatic_variants(const Spec& spec);

/// The variant that is named, or else the automatic ones. Fails if a setting is a param of none of them.
Variants requested_variants(const Spec& spec, const std::string& name, const Instance& instance);
inline Variants requested_variants(const Workload& workload) {
  return requested_variants(workload.spec, workload.request.variant, workload.instance);
}

/// A variant with a value for each of its params.
struct Configuration {
  const VariantSpec* variant;
  std::vector<Named<Value>> params;

  bool operator==(const Configuration& other) const;
};

/// The spec's baseline as it stands, with no setting or tuning. Nothing if there is none, or, with a note, if it does
/// not apply.
std::optional<Configuration> baseline_of(const Workload& workload, Answer& answer);

/// The first variant that applies and is preferred, or else the first that applies. `skipped` gets the reasons for
/// passing over those before it.
std::optional<Configuration> first_choice(const Variants& variants, const Instance& instance,
                                          const std::vector<Named<Expression>>& settings,
                                          std::vector<Named<std::string>>& skipped);

/// The best configuration in a tuning record.
struct Tuned {
  Configuration configuration;
  std::string path;  ///< of the record
};

/// What there is to choose from, for one shape.
struct Alternatives {
  const Spec& spec;
  const Instance& instance;
  Variants variants;
  std::vector<Tuned> tuned;
};

/// Calls `build` until it succeeds: with each tuned configuration, and then with the first choice among the variants
/// that are not `unsupported`. Gives the path of the record that was followed, if one was.
std::string choose(Alternatives candidates, std::vector<Named<std::string>>& skipped,
                   const std::function<void(const Configuration&)>& build);

struct Chosen {
  const VariantSpec* variant;
  Program program;
  std::vector<Program> helpers;
};

/// Builds a configuration, and `helpers` alongside it, in parallel.
Chosen build_configuration(const Workload& workload, const Configuration& configuration, std::vector<Plan> helpers,
                           Builder& builder, CompileResult& result);

/// Chooses among these variants, and builds the choice.
Chosen choose_among(const Workload& workload, const Variants& variants, const std::vector<Plan>& helpers,
                    Builder& builder, CompileResult& result);

/// The same among the requested variants, failing if a setting would have no effect.
Chosen choose_variant(const Workload& workload, const std::vector<Plan>& helpers, Builder& builder,
                      CompileResult& result);

}  // namespace kiln
