#include "verify/explain.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "verify/diagnosis/alterations.hpp"
#include "verify/hazards.hpp"

namespace kiln {
namespace {

constexpr double alteration_seconds = 3;
constexpr size_t most_matches = 3;
constexpr std::array<std::string_view, 4> leading_kinds{"stale", "race", "unset_read", "nondeterministic"};

/// Whether the wrong outputs would have passed against these.
bool would_pass(const std::vector<WrongOutput>& failures, const Arrays& others) {
  return std::ranges::all_of(failures, [&](const WrongOutput& failure) {
    const auto other = others.find(failure.output);
    if (other == others.end()) return false;
    // The bound's absolute part is for values of the expected size, and would pass anything much smaller.
    const double ratio = summarise(other->second).root_mean_square / summarise(failure.expected).root_mean_square;
    const Bound tolerance{failure.bound.atol * (std::isfinite(ratio) ? ratio : 1), failure.bound.rtol};
    return compare(failure.got, other->second, tolerance).wrong == 0;
  });
}

/// Whether an output is far enough out, and varied enough, for a match with something else to be no accident.
bool is_distinctive(const WrongOutput& failure) {
  const Comparison& comparison = failure.comparison;
  if (comparison.wrong < (is_floating(failure.got.dtype) ? 3 : 16) || comparison.tolerance_used < 8) return false;
  for (int64_t at = 1; at < failure.got.count(); ++at) {
    if (failure.got.at(at) != failure.got.at(0)) return true;
  }
  return false;
}

std::optional<Finding> find_race(const WrongLaunch& launch) {
  const WrongOutput& failure = launch.checker.failures()[0];
  for (const ThreadOrder order : {ThreadOrder::ascending, ThreadOrder::descending, ThreadOrder::shuffled}) {
    // With inputs that were altered, a second launch differs for that reason alone.
    launch.guarded.load(Arrays(launch.guarded.loaded()));
    launch.guarded.run({order, launch.setup.integer_poison});
    const Array again = launch.guarded.read(Role::output).at(failure.output);
    int64_t changed = 0;
    for (int64_t at = 0; at < again.count(); ++at) {
      const double before = failure.got.at(at);
      const double bound = failure.bound.atol + failure.bound.rtol * std::abs(before);
      changed += int64_t{std::isnan(before) != std::isnan(again.at(at)) || std::abs(again.at(at) - before) > bound};
    }
    if (changed == 0) continue;
    return Finding{
        "nondeterministic",
        kiln::format("it differs from run to run on the same inputs, in {}: look for a race, a missing barrier "
                     "or state that outlives a launch",
                     count_of(changed, "element"))};
  }
  return std::nullopt;
}

std::vector<Finding> find_alterations(const WrongLaunch& launch, VerifyResult& result) {
  const Workload& workload = launch.checker.reference.workload();
  std::vector<ScalarValues> scalars;
  for (const auto& [name, value] : workload.instance.scalars) {
    scalars.push_back(
        {name, value, find_named(workload.spec.problem.scalars, name)->value.number(workload.instance.scope)});
  }
  const Reference& reference = launch.checker.reference;
  const std::vector<Alteration> alterations = list_alterations(reference.inputs(), scalars);

  std::vector<Finding> matches;
  const Deadline deadline(alteration_seconds);
  for (size_t i = 0; i < alterations.size() && matches.size() < most_matches && !launch.guarded.device().is_lost();
       ++i) {
    if (deadline.passed()) {
      result.note(kiln::format("the diagnosis had time for {} of {} altered inputs; a smaller shape allows all", i,
                               alterations.size()));
      break;
    }
    const auto& [kind, text, change, scalar] = alterations[i];
    Arrays inputs = reference.inputs();
    if (change) change(inputs);
    // The reference may well refuse such inputs, which only means that they are not the explanation.
    bool is_match = false;
    Instance instance = workload.instance;
    if (scalar) instance.scope.values[scalar->name] = scalar->value;
    attempt([&] { is_match = would_pass(launch.checker.failures(), reference.outputs_for(inputs, instance)); });
    if (is_match)
      matches.push_back(
          {kind, kiln::format("it {}matches the reference with {}", matches.empty() ? "" : "also ", text)});
  }
  return matches;
}

std::vector<Finding> experiment(const WrongLaunch& launch, VerifyResult& result) {
  const std::vector<WrongOutput>& failures = launch.checker.failures();
  if (launch.checker.sample)
    return is_distinctive(failures[0]) ? find_alterations(launch, result) : std::vector<Finding>{};
  if (would_pass(failures, launch.earlier()) && is_distinctive(failures[0])) {
    return {{"stale",
             "it is the answer for the inputs of an earlier launch: look for a result that is kept in a __device__ or "
             "static variable"}};
  }
  if (const auto hazard = find_hazard(launch)) return {*hazard};
  if (const auto race = find_race(launch)) return {*race};
  const bool is_finite = std::isfinite(compare(failures[0].got, failures[0].expected, {}).max_abs_error);
  if (!is_finite || !launch.checker.reference.computes(failures[0].output) || !is_distinctive(failures[0])) return {};
  return find_alterations(launch, result);
}

}  // namespace

std::string explain(const WrongLaunch& launch, VerifyResult& result) {
  result.diagnoses.clear();
  for (const WrongOutput& failure : launch.checker.failures()) result.diagnoses.push_back(diagnose(failure));

  std::vector<Finding> found;
  if (const auto failure = attempt([&] { found = experiment(launch, result); })) {
    result.note(kiln::format("the diagnosis was cut short: {}", failure->what()));
  }
  // What the data shows by itself is plainer than an altered input, unless the data cannot be relied on.
  std::vector<Finding>& findings = result.diagnoses[0].findings;
  const bool leads = !found.empty() && std::ranges::count(leading_kinds, found[0].kind) > 0;
  findings.insert(leads ? findings.begin() : std::ranges::find_if_not(findings, &Finding::is_cause), found.begin(),
                  found.end());
  const bool adds_to_message =
      !findings.empty() && findings[0].is_cause && findings[0].kind != "never_written" && findings[0].kind != "nan";
  return describe(launch.checker.failures()[0]) + (adds_to_message ? "; " + findings[0].text : "");
}

}  // namespace kiln
