#include "commands/benchmark.hpp"

#include <algorithm>

#include "os/parallel.hpp"

namespace kiln {

Benchmark::Benchmark(const Workload& workload, Builder& builder, Device& device, Result blank)
    : workload_(workload),
      builder_(builder),
      device_(device),
      blank_(std::move(blank)),
      exam_(workload, builder, device, blank_) {
  if (const auto reason = exam_.shortage(0)) reject({workload.spec.path}, "{}", *reason);
  exam_.adopt(build_programs(exam_.plans(), builder, workload.build_options()));
}

std::vector<BenchmarkEntry> Benchmark::enter(size_t count, const std::function<Chosen(size_t, Result&)>& build) const {
  std::vector<BenchmarkEntry> entrants(count, {blank_});
  parallel_for(std::ssize(entrants), [&](int64_t i) {
    BenchmarkEntry& entrant = entrants[i];
    entrant.result.error = attempt([&] { entrant.chosen = build(i, entrant.result); });
  });
  return entrants;
}

std::vector<BenchmarkEntry> Benchmark::enter(const std::vector<Configuration>& configurations) const {
  return enter(configurations.size(), [&](size_t i, Result& result) {
    return build_configuration(workload_, configurations[i], {}, builder_, result);
  });
}

void Benchmark::qualify(BenchmarkEntry& entrant, std::optional<GuardedProgram>& guarded) {
  const Program& program = entrant.chosen->program;
  if (const auto reason = exam_.shortage(GuardedProgram::footprint(program.plan)))
    reject({workload_.spec.path}, "{}", *reason);
  guarded.emplace(program, device_, workload_.launch_limit());
  entrant.result.cost = cost_of(entrant.result.variant, *guarded);
  guarded->load(first_->inputs);
  guarded->run({});
  if (entrant.is_judged) exam_.give_verdict(*guarded, *first_, {}, entrant.result);
  guarded->load(timed_->inputs);
}

void Benchmark::race(std::span<BenchmarkEntry> entrants, const Sampling& sampling, Lineup others) {
  if (!first_) first_.emplace(exam_.first_round());
  if (!timed_) timed_.emplace(exam_.timed_round());
  std::vector<std::optional<GuardedProgram>> stages(entrants.size());
  // Gives whether the race can go on.
  const auto for_each_standing = [&](std::string_view circumstance, const auto& work) {
    for (size_t i = 0; i < entrants.size() && !device_.is_lost(); ++i) {
      Result& result = entrants[i].result;
      if (result.error) continue;
      const Location& where = entrants[i].chosen->variant->plan.where;
      result.error = attempt([&] { with_error_suffix(circumstance, [&] { with_location(where, [&] { work(i); }); }); });
      if (result.error) stages[i].reset();
    }
    return !device_.is_lost();
  };
  if (!for_each_standing("", [&](size_t i) { qualify(entrants[i], stages[i]); })) return;

  // Times are kept only once the timed launches have passed: that of a wrong answer means nothing.
  std::vector<Cost> costs(entrants.size());
  Lineup lineup = std::move(others);
  for_each_standing("", [&](size_t i) { lineup.emplace_back(&*stages[i], &(costs[i] = *entrants[i].result.cost)); });
  if (lineup.empty()) return;
  const GuardedProgram* running = nullptr;
  if (const auto failure =
          attempt([&] { with_error_suffix(in_timed_launch, [&] { measure(lineup, sampling, &running); }); })) {
    const auto culprit = std::ranges::find_if(stages, [&](auto& guarded) { return guarded && &*guarded == running; });
    if (culprit == stages.end() || !device_.is_lost()) throw Error(*failure);
    entrants[culprit - stages.begin()].result.error = failure;
  }
  for_each_standing(in_timed_launch, [&](size_t i) {
    stages[i]->check_guards_and_errors(Status::runtime_error);
    if (entrants[i].is_judged) exam_.give_verdict(*stages[i], *timed_, later_launch, entrants[i].result);
    entrants[i].result.cost = costs[i];
    judge_plausibility(device_, entrants[i].result);
  });
}

void Benchmark::race_baseline(std::vector<BenchmarkEntry>& entrants, const Sampling& sampling, Lineup others) {
  Answer remarks;
  std::optional<Configuration> baseline = baseline_of(workload_, remarks);
  if (baseline && is_left_out(workload_, *baseline->variant)) baseline.reset();
  const auto is_baseline = [&](const BenchmarkEntry& entrant) {
    return entrant.chosen && baseline == Configuration{entrant.chosen->variant, entrant.result.params};
  };
  const size_t at = std::ranges::find_if(entrants, is_baseline) - entrants.begin();
  if (baseline && at == entrants.size()) entrants.emplace_back(std::move(enter({*baseline})[0])).is_judged = false;
  race(entrants, sampling, std::move(others));

  for (BenchmarkEntry& entrant : entrants) {
    for (const std::string& note : remarks.notes) entrant.result.note(note);
    if (baseline && entrants[at].result.time() != nullptr) entrant.result.baseline = entrants[at].result.cost;
  }
}

void for_each_case(const Workload& workload, Device& device, Series& series,
                   const std::function<void(const Workload&, const Result&, size_t, size_t)>& visit) {
  if (!device.can_time()) {
    fail(Status::unsupported, {}, "this needs a GPU: the host device checks kernels, and cannot time them");
  }
  const std::vector<std::string> cases = chosen_cases(workload);
  for (size_t i = 0; i < cases.size() && !device.is_lost(); ++i) {
    Workload shaped = workload;
    Result blank{{.spec = series.spec, .device = series.device}};
    blank.case_name = shaped.choices.case_name = cases[i];
    blank.error = attempt([&] {
      specialise(shaped, device.info().target, blank);
      visit(shaped, blank, i, cases.size());
    });
    if (blank.error) series.runs.push_back(blank);
    if (!series.error) series.error = blank.error;
  }
}

}  // namespace kiln
