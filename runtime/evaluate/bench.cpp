#include "evaluate/bench.hpp"

#include <algorithm>

#include "evaluate/ceilings.hpp"
#include "evaluate/contest.hpp"

namespace kiln {
namespace {

/// Each variant as `run --variant` would run it, with the one that `run` alone would choose marked.
std::vector<Entrant> enter_variants(const Task& task, const Contest& contest, Builder& builder) {
  const Variants requested = requested_variants(task);
  Variants variants;
  std::vector<Named<std::string>> skipped;
  std::ranges::copy_if(requested, std::back_inserter(variants), [&](const VariantSpec* variant) {
    return first_choice({variant}, task.instance, task.instance.param_settings, skipped).has_value();
  });
  // With none that applies, the choice itself says why.
  Result chosen;
  if (variants.empty()) choose_among(task, requested, {}, builder, chosen);
  std::erase_if(variants, [&](const VariantSpec* variant) { return is_left_out(task, *variant); });

  std::vector<Entrant> entrants = contest.enter(variants.size(), [&](size_t i, Result& result) {
    return choose_among(task, {variants[i]}, {}, builder, result);
  });
  attempt([&] { choose_among(task, automatic_variants(task.spec), {}, builder, chosen); });
  for (Entrant& entrant : entrants) {
    entrant.result.skipped = skipped;
    entrant.result.automatic = entrant.result.variant == chosen.variant;
  }
  return entrants;
}

}  // namespace

void bench_task(const Task& task, Builder& builder, Device& device, const Progress& progress, Series& series) {
  std::map<DType, double> flop_ceilings;
  for_each_case(task, device, series, [&](const Task& shaped, const Result& blank, size_t index, size_t count) {
    progress(blank.case_name, static_cast<double>(index) / static_cast<double>(count));
    Contest contest(shaped, builder, device, blank);
    std::vector<Entrant> entrants = enter_variants(shaped, contest, builder);
    if (entrants.empty()) return;

    Ceilings ceilings;
    if (const DType dtype = shaped.instance.dtype; contest.blank().flops) {
      if (!flop_ceilings.contains(dtype)) {
        flop_ceilings.emplace(dtype, measure_flop_ceiling(dtype, device, shaped.reference_limit()));
      }
      ceilings.gflop_per_s = flop_ceilings.at(dtype);
    }
    CopyCeiling copy(contest.blank().bytes, device, shaped.reference_limit());
    Lineup lineup;
    copy.join(lineup);
    contest.race_baseline(entrants, task.request.sampling, lineup);

    for (Entrant& entrant : entrants) {
      Result& result = entrant.result;
      if (result.time() != nullptr) {
        ceilings.copy_us = copy.microseconds();
        result.ceilings = ceilings;
      }
      if (!series.error) series.error = result.error;
      // One with neither was cut short by another's fault.
      if (result.error || result.time() != nullptr) series.runs.push_back(std::move(result));
    }
  });
}

}  // namespace kiln
