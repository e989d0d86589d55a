#include "commands/benchmark.hpp"

#include <algorithm>

#include "os/parallel.hpp"

namespace kiln {

Benchmark::Benchmark(const Workload& workload, const VerifyRequest& request, Builder& builder, Device& device,
                     RunResult blank)
    : workload_(workload),
      builder_(builder),
      device_(device),
      blank_(std::move(blank)),
      verifier_(workload, request, builder, device, blank_) {
  if (const auto reason = verifier_.why_no_room(0)) reject({workload.spec.path}, "{}", *reason);
  verifier_.adopt(build_programs(verifier_.plans(), builder, workload.build_options()));
}

std::vector<BenchmarkEntry> Benchmark::build(size_t count,
                                             const std::function<Chosen(size_t, RunResult&)>& build) const {
  std::vector<BenchmarkEntry> entries(count, {blank_});
  parallel_for(std::ssize(entries), [&](int64_t i) {
    BenchmarkEntry& entry = entries[i];
    entry.result.error = attempt([&] { entry.chosen = build(i, entry.result); });
  });
  return entries;
}

std::vector<BenchmarkEntry> Benchmark::build(const std::vector<Configuration>& configurations) const {
  return build(configurations.size(), [&](size_t i, RunResult& result) {
    return build_configuration(workload_, configurations[i], {}, builder_, result);
  });
}

void Benchmark::check_first_launch(BenchmarkEntry& entry, std::optional<GuardedProgram>& guarded) {
  const Program& program = entry.chosen->program;
  const int64_t timing_bytes = timing_bytes_ + timing_footprint(program.plan);
  if (const auto reason = verifier_.why_no_room(GuardedProgram::footprint(program.plan), timing_bytes))
    reject({workload_.spec.path}, "{}", *reason);
  timing_bytes_ = timing_bytes;
  guarded.emplace(program, device_, workload_.launch_rules());
  entry.result.cost = cost_of(entry.result.variant, *guarded);
  guarded->load(first_->inputs);
  guarded->run({});
  if (!entry.is_checked) return;
  verifier_.verify(*guarded, *first_, {}, entry.result);
  if (!verifier_.has_new_values() || !guarded->variables().has_changed()) return;
  if (!second_) second_.emplace(verifier_.second_inputs());
  guarded->load(second_->inputs);
  with_error_suffix(on_new_inputs, [&] {
    guarded->run(later_launch);
    verifier_.verify(*guarded, *second_, later_launch, entry.result);
  });
}

void Benchmark::run(std::span<BenchmarkEntry> entries, const Sampling& sampling, ProgramsToTime others) {
  if (!first_) first_.emplace(verifier_.first_inputs());
  timing_bytes_ = 0;
  std::vector<std::optional<GuardedProgram>> loaded(entries.size());
  // Gives whether the benchmark can go on.
  const auto for_each_passing = [&](std::string_view circumstance, const auto& work) {
    for (size_t i = 0; i < entries.size() && !device_.is_lost(); ++i) {
      RunResult& result = entries[i].result;
      if (result.error) continue;
      const Location& where = entries[i].chosen->variant->plan.where;
      result.error = attempt([&] { with_error_suffix(circumstance, [&] { with_location(where, [&] { work(i); }); }); });
      if (result.error) loaded[i].reset();
    }
    return !device_.is_lost();
  };
  if (!for_each_passing("", [&](size_t i) { check_first_launch(entries[i], loaded[i]); })) return;

  // Times are kept only once the timed launches have passed: that of a wrong answer means nothing.
  std::vector<Cost> costs(entries.size());
  ProgramsToTime to_time = std::move(others);
  for_each_passing("", [&](size_t i) {
    costs[i] = *entries[i].result.cost;
    to_time.push_back({&*loaded[i], &costs[i], &verifier_.source(), entries[i].is_checked});
  });
  if (to_time.empty()) return;
  const GuardedProgram* running = nullptr;
  if (const auto failure =
          attempt([&] { with_error_suffix(in_timed_launch, [&] { measure(to_time, sampling, &running); }); })) {
    const auto at_fault = std::ranges::find_if(loaded, [&](auto& guarded) { return guarded && &*guarded == running; });
    if (at_fault == loaded.end() || !device_.is_lost()) throw Error(*failure);
    entries[at_fault - loaded.begin()].result.error = failure;
  }
  for_each_passing(in_timed_launch, [&](size_t i) {
    loaded[i]->check_guards_and_errors(Status::runtime_error);
    if (entries[i].is_checked) {
      Verifier::InputSet timed = verifier_.timed_inputs(*loaded[i]);
      verifier_.verify(*loaded[i], timed, later_launch, entries[i].result);
    }
    entries[i].result.cost = costs[i];
    review_time(device_, verifier_.source(), entries[i].result);
    loaded[i].reset();
  });
}

void Benchmark::run_with_baseline(std::vector<BenchmarkEntry>& entries, const Sampling& sampling,
                                  ProgramsToTime others) {
  Answer remarks;
  std::optional<Configuration> baseline = baseline_of(workload_, remarks);
  const auto is_baseline = [&](const BenchmarkEntry& entry) {
    return entry.chosen && baseline == Configuration{entry.chosen->variant, entry.result.params};
  };
  const size_t at = std::ranges::find_if(entries, is_baseline) - entries.begin();
  if (baseline && at == entries.size()) entries.emplace_back(std::move(build({*baseline})[0])).is_checked = false;
  run(entries, sampling, std::move(others));

  for (BenchmarkEntry& entry : entries) {
    for (const std::string& note : remarks.notes) entry.result.note(note);
    if (baseline && entries[at].result.time() != nullptr) entry.result.baseline = entries[at].result.cost;
  }
}

}  // namespace kiln
