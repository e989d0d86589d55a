#include "verify/explain.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "verify/diagnosis/code_operations.hpp"
#include "verify/diagnosis/hypotheses.hpp"
#include "verify/diagnosis/probes.hpp"
#include "verify/hazards.hpp"

namespace kiln {
namespace {

std::optional<Finding> find_stale_answer(const WrongOutput& failure, const Arrays& earlier) {
  const auto before = earlier.find(failure.output);
  // A few values may agree by chance.
  if (before == earlier.end() || failure.comparison.wrong < (is_floating(failure.got.dtype) ? 3 : 16) ||
      failure.comparison.tolerance_used < 8 ||
      compare(failure.got, before->second, {failure.bound.atol, failure.bound.rtol}).wrong > 0)
    return std::nullopt;
  return Finding{
      "stale",
      "it is the answer for the inputs of an earlier launch, so it is kept in a __device__ or static variable"};
}

/// A cause that makes the wrong values themselves meaningless.
std::optional<Finding> find_unreliable_values(const Experiment& experiment, const Arrays& earlier,
                                              WrongOutput& failure) {
  if (!experiment.can_launch()) return std::nullopt;
  if (auto stale = find_stale_answer(failure, earlier)) return stale;
  auto unset = find_unset_memory(experiment, failure);
  const auto changing = find_nondeterminism(experiment, failure);
  if (auto race = changing || unset ? find_located_race(experiment) : std::nullopt) return race;
  if (auto read = find_unset_read(experiment, failure.output)) return read;
  return changing ? changing : unset;
}

/// Puts causes that experiments find among the findings that the data gave.
void add_causes(const Experiment& experiment, std::vector<Finding>& findings) {
  if (experiment.guarded.plan().steps.empty()) {
    findings.insert(findings.begin(),
                    {"no_launch", "nothing ran, as a grid has no blocks or no 'when' holds at these dims"});
    return;
  }
  // Too many mistakes give nothing but zeros.
  if (const Summary got = summarise(experiment.failure().got); got.largest == 0 && got.nan_count == 0) return;
  const std::string leading = !findings.empty() && findings[0].is_cause ? findings[0].kind : "";
  // These say it all.
  if (is_among(leading, "never_written negated transposed permuted repeated") ||
      !experiment.checker.reference.computes(experiment.failure().output))
    return;
  std::vector<Finding> causes = find_matching_changes(experiment);
  if (causes.empty() && experiment.can_launch()) {
    // A race that the order of the threads made no difference to may not be the cause.
    std::optional<Finding> found = find_located_race(experiment);
    if (!found && !is_among(leading, "scaled offset shifted")) found = probe_inputs(experiment);
    if (found) causes.push_back(*found);
  }
  const bool is_fitted_again = !causes.empty() && causes[0].kind == "input_scaled" && leading == "scaled";
  const bool leads = !causes.empty() && causes[0].is_cause;
  if (!is_fitted_again) findings.insert(leads ? findings.begin() : findings.end(), causes.begin(), causes.end());
}

}  // namespace

std::string explain(const Experiment& experiment, const Arrays& earlier) {
  std::vector<WrongOutput> failures = experiment.checker.failures();
  std::vector<Diagnosis>& diagnoses = experiment.result.diagnoses;
  diagnoses.clear();
  for (WrongOutput& failure : failures) {
    const std::optional<Finding> overriding = find_unreliable_values(experiment, earlier, failure);
    std::vector<Finding>& found = diagnoses.emplace_back(diagnose(failure)).findings;
    if (overriding) {
      std::erase_if(found, [](const Finding& finding) { return finding.is_cause && finding.kind != "never_written"; });
      found.insert(found.begin(), *overriding);
    } else if (const auto error =
                   diagnoses.size() == 1 ? attempt([&] { add_causes(experiment, found); }) : std::nullopt) {
      experiment.result.note(kiln::format("the diagnosis was cut short: {}", error->what()));
    }
  }
  const std::vector<Finding>& findings = diagnoses[0].findings;
  const bool adds_to_message =
      !findings.empty() && findings[0].is_cause && !is_among(findings[0].kind, "never_written nan");
  return describe(failures[0]) + (adds_to_message ? "; " + findings[0].text : "");
}

}  // namespace kiln
