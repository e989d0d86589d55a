#include "commands/bench.hpp"

#include <algorithm>

#include "commands/benchmark.hpp"
#include "measure/ceilings.hpp"

namespace kiln {
namespace {

bool is_left_out(const BenchRequest& request, const std::string& variant) {
  return std::ranges::count(request.left_out, variant) > 0;
}

/// Each variant as `run --variant` would run it, with the one that `run` alone would choose marked.
std::vector<BenchmarkEntry> build_variants(const Workload& workload, const BenchRequest& request,
                                           const Benchmark& benchmark, Builder& builder) {
  const Variants requested = requested_variants(workload);
  Variants variants;
  std::vector<Named<std::string>> skipped;
  std::ranges::copy_if(requested, std::back_inserter(variants), [&](const VariantSpec* variant) {
    return first_choice({variant}, workload.instance, workload.instance.param_settings, skipped).has_value();
  });
  // With none that applies, the choice itself says why.
  RunResult chosen;
  if (variants.empty()) choose_among(workload, requested, {}, builder, chosen);
  std::erase_if(variants, [&](const VariantSpec* variant) { return is_left_out(request, variant->name); });

  std::vector<BenchmarkEntry> entries = benchmark.build(variants.size(), [&](size_t i, RunResult& result) {
    return choose_among(workload, {variants[i]}, {}, builder, result);
  });
  attempt([&] { choose_among(workload, automatic_variants(workload.spec), {}, builder, chosen); });
  for (BenchmarkEntry& entry : entries) {
    entry.result.skipped = skipped;
    entry.result.automatic = entry.result.variant == chosen.variant;
  }
  return entries;
}

void bench_cases(const Workload& workload, const BenchRequest& request, Engine& engine, Device& device,
                 BenchResult& series) {
  Builder& builder = engine.builder();
  std::map<DType, double> flop_ceilings;
  for_each_case(workload, request, device, series,
                [&](const Workload& shaped, const RunResult& blank, size_t index, size_t count) {
                  engine.progress()(blank.case_name, static_cast<double>(index) / static_cast<double>(count));
                  Benchmark benchmark(shaped, request, builder, device, blank);
                  std::vector<BenchmarkEntry> entries = build_variants(shaped, request, benchmark, builder);
                  if (entries.empty()) return;

                  Ceilings ceilings;
                  if (const DType dtype = shaped.instance.dtype; benchmark.blank().flops) {
                    if (!flop_ceilings.contains(dtype)) {
                      flop_ceilings.emplace(dtype, measure_flop_ceiling(dtype, device, shaped.reference_rules()));
                    }
                    ceilings.gflop_per_s = flop_ceilings.at(dtype);
                  }
                  CopyCeiling copy(benchmark.blank().bytes, device, shaped.reference_rules());
                  ProgramsToTime to_time;
                  copy.join(to_time);
                  if (shaped.spec.baseline && is_left_out(request, shaped.spec.baseline->name)) {
                    benchmark.run(entries, request.sampling, to_time);
                  } else {
                    benchmark.run_with_baseline(entries, request.sampling, to_time);
                  }

                  for (BenchmarkEntry& entry : entries) {
                    RunResult& result = entry.result;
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

}  // namespace

void perform(const BenchRequest& request, Engine& engine, BenchResult& result) {
  run_series(request, engine, FileLock::Mode::exclusive, result,
             [&](const Workload& workload, Device& device) { bench_cases(workload, request, engine, device, result); });
}

}  // namespace kiln
