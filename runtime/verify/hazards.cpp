#include "verify/hazards.hpp"

#include "base/text.hpp"

namespace kiln {
namespace {

/// The accesses of each launch that are watched in a quick look, and in a diagnosis.
constexpr int64_t quick_accesses = 1 << 18;
constexpr int64_t diagnosis_accesses = 1 << 24;
/// The lines that read unset memory which are each tried alone.
constexpr size_t most_unset_lines = 8;

void run_watched(GuardedProgram& guarded, RaceCheck& check) {
  for (const Tensor& tensor : guarded.plan().tensors) {
    if (tensor.role == Role::input) check.inputs.insert(tensor.name);
  }
  guarded.run({.order = ThreadOrder::shuffled, .races = &check});
}

}  // namespace

std::optional<Finding> find_located_race(const Experiment& experiment) {
  if (!experiment.guarded.device().info().target.on_host) return std::nullopt;
  RaceCheck check{.most_accesses = diagnosis_accesses};
  experiment.guarded.load(experiment.inputs());
  const std::optional<Error> failure = attempt([&] { run_watched(experiment.guarded, check); });
  if (!failure || !check.has_found_race) return std::nullopt;
  return Finding{"race", kiln::format("at {} there is a {}", to_string(failure->where), failure->what())};
}

std::optional<Finding> find_unset_read(const Experiment& experiment, const std::string& output_name) {
  GuardedProgram& guarded = experiment.guarded;
  if (!guarded.device().info().target.on_host) return std::nullopt;
  LaunchSetup setup = experiment.setup;
  UnsetReadCheck check;
  setup.unset_reads = &check;
  for (const Tensor& tensor : guarded.plan().tensors) {
    // A narrow integer may well hold the poison's value by right.
    if (tensor.role != Role::temp || (!is_floating(tensor.dtype) && size_of(tensor.dtype) < 4)) continue;
    check.temps.push_back(
        {tensor.name, size_of(tensor.dtype), is_floating(tensor.dtype) ? setup.float_poison : setup.integer_poison});
  }
  const auto output = [&]() -> std::optional<Array> {
    guarded.load(experiment.inputs());
    if (attempt([&] { guarded.run(setup); })) return std::nullopt;
    return guarded.read(Role::output).at(output_name);
  };
  const std::optional<Array> with_zeros = output();
  for (size_t line = 0; with_zeros && line < std::min(check.reads.size(), most_unset_lines); ++line) {
    check.kept = line;
    const std::optional<Array> with_poison = output();
    if (with_poison && !first_difference(*with_zeros, *with_poison)) continue;
    return Finding{"unset_read", kiln::format("at {}, {}", to_string(check.reads[line].where), check.reads[line].text)};
  }
  return std::nullopt;
}

void check_for_races(GuardedProgram& guarded, bool is_thorough, Answer& answer) {
  RaceCheck check{.most_accesses = is_thorough ? INT64_MAX : quick_accesses};
  if (const std::optional<Error> failure = attempt([&] { run_watched(guarded, check); })) {
    throw failure->with_message(failure->what() +
                                std::string(check.has_found_race ? "; if that is meant, give --allow-races" : ""));
  }
  for (const std::string& name : check.too_large) answer.warn("there is no room to look for races in " + name);
  if (check.has_stopped_early) answer.note("races were looked for in the first blocks only; 'check' looks in all");
}

}  // namespace kiln
