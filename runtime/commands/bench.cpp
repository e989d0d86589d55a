#include "commands/bench.hpp"

#include <algorithm>

#include "commands/benchmark.hpp"
#include "measure/ceilings.hpp"

namespace kiln {
namespace {

/// Each variant as `run --variant` would run it, with the one that `run` alone would choose marked.
std::vector<BenchmarkEntry> enter_variants(const Workload& workload, const Benchmark& contest, Builder& builder) {
  const Variants requested = requested_variants(workload);
  Variants variants;
  std::vector<Named<std::string>> skipped;
  std::ranges::copy_if(requested, std::back_inserter(variants), [&](const VariantSpec* variant) {
    return first_choice({variant}, workload.instance, workload.instance.param_settings, skipped).has_value();
  });
  // With none that applies, the choice itself says why.
  Result chosen;
  if (variants.empty()) choose_among(workload, requested, {}, builder, chosen);
  std::erase_if(variants, [&](const VariantSpec* variant) { return is_left_out(workload, *variant); });

  std::vector<BenchmarkEntry> entrants = contest.enter(variants.size(), [&](size_t i, Result& result) {
    return choose_among(workload, {variants[i]}, {}, builder, result);
  });
  attempt([&] { choose_among(workload, automatic_variants(workload.spec), {}, builder, chosen); });
  for (BenchmarkEntry& entrant : entrants) {
    entrant.result.skipped = skipped;
    entrant.result.automatic = entrant.result.variant == chosen.variant;
  }
  return entrants;
}

}  // namespace

void bench_task(const Workload& workload, Builder& builder, Device& device, const Progress& progress, Series& series) {
  std::map<DType, double> flop_ceilings;
  for_each_case(workload, device, series, [&](const Workload& shaped, const Result& blank, size_t index, size_t count) {
    progress(blank.case_name, static_cast<double>(index) / static_cast<double>(count));
    Benchmark contest(shaped, builder, device, blank);
    std::vector<BenchmarkEntry> entrants = enter_variants(shaped, contest, builder);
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
    contest.race_baseline(entrants, workload.request.sampling, lineup);

    for (BenchmarkEntry& entrant : entrants) {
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
