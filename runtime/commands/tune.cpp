#include "commands/tune.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "commands/benchmark.hpp"
#include "os/files.hpp"
#include "os/parallel.hpp"
#include "select/search_space.hpp"
#include "select/tuning.hpp"

namespace kiln {
namespace {

/// A point is timed only well enough to find the finalists, which are then timed in full and in turns.
constexpr double search_share_of_sampling = 0.1;
constexpr size_t finalist_count = 3;

TuningTrial trial_of(const TuningPoint& point, const RunResult& result) {
  if (!result.error) return {point, Status::ok, result.time()->median_us};
  const std::string place = result.error->where.file.empty() ? "" : to_string(result.error->where) + ": ";
  return {point, result.status(), 0, place + result.error->what()};
}

class Tuner {
 public:
  Tuner(const Workload& workload, const TuneRequest& request, Builder& builder, Device& device, const RunResult& blank,
        TuneResult& series)
      : workload_(workload),
        request_(request),
        builder_(builder),
        device_(device),
        series_(series),
        points_(search_space(workload, series)),
        benchmark_(workload, request, builder, device, blank),
        search_(series.searches.emplace_back(Search{.case_name = blank.case_name, .record = blank_record(workload)})) {
    if (points_.empty())
      reject({workload.spec.path}, "no variant of {} applies to these dims and this dtype", workload.spec.name);
    benchmark_.skip_diagnosis();
    resume();
    // The spec's own choice is always tried, so that a record cannot be worse than none.
    if (const TuningPoint& untuned = search_.record.untuned; !untuned.variant.empty()) {
      std::erase(points_, untuned);
      points_.insert(points_.begin(), untuned);
    }
    search_.points = std::ssize(points_);
    const auto is_tried = [&](const TuningPoint& point) {
      return std::ranges::count(trials_, point, &TuningTrial::point) > 0;
    };
    search_.resumed = std::ranges::count_if(points_, is_tried);
    search_.untried = search_.points - search_.resumed;

    points_.resize(std::clamp<int64_t>(request.end, 0, search_.points));
    points_.erase(points_.begin(), points_.begin() + std::clamp<int64_t>(request.first, 0, std::ssize(points_)));
    std::erase_if(points_, is_tried);
  }

  /// Tries at least one point, however short the time. `report` gets the share that is done.
  void search(double seconds, const std::function<void(const std::string&, double)>& report) {
    const Stopwatch watch;
    std::span<const TuningPoint> left = points_;
    const auto goes_on = [&] {
      const int64_t tried = search_.points - search_.untried;
      report(
          kiln::format("{} of {}", tried, count_of(search_.points, "point")),
          std::clamp(watch.seconds() / seconds, static_cast<double>(tried) / static_cast<double>(search_.points), 1.0));
      return !left.empty() && (watch.seconds() < seconds || left.size() == points_.size());
    };
    while (goes_on()) {
      const auto batch = left.first(std::min<size_t>(left.size(), core_count()));
      std::vector<BenchmarkEntry> entries = build(batch);
      for (size_t i = 0; i < batch.size() && (i == 0 || goes_on()); ++i) {
        try_point(batch[i], entries[i]);
        left = left.subspan(1);
      }
    }
  }

  /// Times the best few, the spec's own choice and the baseline in turns, and puts them in that order in the record.
  void time_finalists() {
    std::vector<TuningPoint> finalists;
    for (const TuningTrial& trial : trials_) {
      const bool qualifies = finalists.size() < finalist_count || trial.point == search_.record.untuned;
      if (trial.status == Status::ok && qualifies) finalists.push_back(trial.point);
    }
    std::vector<BenchmarkEntry> entries = build(finalists);
    if (!entries.empty()) benchmark_.run_with_baseline(entries, request_.sampling);

    std::vector<TuningTrial> ranked;
    for (size_t i = 0; i < finalists.size(); ++i) {
      if (!entries[i].result.error && entries[i].result.time() == nullptr) continue;
      std::erase_if(trials_, [&](const TuningTrial& trial) { return trial.point == finalists[i]; });
      insert_by_rank(entries[i].result.error ? trials_ : ranked, trial_of(finalists[i], entries[i].result));
    }
    trials_.insert(trials_.begin(), ranked.begin(), ranked.end());
    save();

    for (size_t i = 0; i < entries.size(); ++i) {
      if (device_.is_lost() && entries[i].result.error) throw Error(*entries[i].result.error);
      entries[i].result.automatic = i < finalists.size() && finalists[i] == trials_.front().point;
      if (entries[i].result.time() != nullptr) series_.runs.push_back(std::move(entries[i].result));
    }
  }

  /// Wrong points are worth a warning, and a search that found nothing right is a failure.
  void conclude() const {
    const TuningTrial& best = trials_.at(0);
    if (best.status != Status::ok)
      fail(best.status, {}, "no point passed; {}: {}", to_string(best.point), best.message);
    for (const TuningTrial& trial : trials_) {
      if (trial.status == Status::wrong_result) series_.warn("some points gave wrong results, and are never chosen");
    }
    if (search_.untried > 0) series_.note("the budget ran out; the same command goes on from here");
  }

 private:
  void resume() {
    if (const auto& records = request_.records) {
      for (const auto& [path, record] : *records) {
        if (record.is_same_search(search_.record)) trials_ = record.trials;
      }
    } else if (search_.path = workload_.tuning.path_of(search_.record); file_exists(search_.path)) {
      const auto failure = attempt([&] { trials_ = read_tuning_record(search_.path).trials; });
      if (failure && failure->status == Status::unsupported) throw Error(*failure);
      if (failure) series_.warn(kiln::format("{}; it is replaced", failure->what()));
    }
    if (request_.fresh) trials_.clear();
  }

  [[nodiscard]] std::vector<BenchmarkEntry> build(std::span<const TuningPoint> points) const {
    return benchmark_.build(points.size(), [&](size_t i, RunResult& result) {
      const std::optional<Configuration> configuration =
          configuration_at(workload_.spec, workload_.instance, points[i]);
      if (!configuration) reject({}, "its 'when' does not hold");
      return build_configuration(workload_, *configuration, {}, builder_, result);
    });
  }

  /// The record is saved after every point, which is all that resuming needs.
  void try_point(const TuningPoint& point, BenchmarkEntry& entry) {
    Sampling sampling = request_.sampling;
    sampling.seconds *= search_share_of_sampling;
    benchmark_.run({&entry, 1}, sampling);
    const std::optional<Error>& error = entry.result.error;
    // That is the machine's failing, and not the point's.
    if (error && error->status == Status::environment_error) throw Error(*error);

    insert_by_rank(trials_, trial_of(point, entry.result));
    --search_.untried;
    save();
    if (error && device_.is_lost()) with_error_prefix(to_string(point) + ": ", [&] { throw Error(*error); });
  }

  void save() const {
    if (!request_.records) workload_.tuning.save(search_.record);
  }

  const Workload& workload_;
  const TuneRequest& request_;
  Builder& builder_;
  Device& device_;
  TuneResult& series_;
  std::vector<TuningPoint> points_;  ///< those that this search is to try
  Benchmark benchmark_;
  Search& search_;
  std::vector<TuningTrial>& trials_ = search_.record.trials;
};

void tune_cases(const Workload& workload, const TuneRequest& request, Engine& engine, Device& device,
                TuneResult& series) {
  if (workload.bundle) reject({request.spec}, "a bundle cannot be tuned: it has no source to compile");
  const Deadline budget(request.budget_seconds);
  const auto tune_case = [&](const Workload& shaped, const RunResult& blank, size_t index, size_t count) {
    Tuner tuner(shaped, request, engine.builder(), device, blank, series);
    // What one case leaves unspent goes to the rest.
    const double seconds = std::max(budget.seconds_left(), 1e-9) / static_cast<double>(count - index);
    tuner.search(seconds, [&](const std::string& text, double share) {
      engine.progress()(blank.case_name.empty() ? text : kiln::format("{}: {}", blank.case_name, text),
                        (static_cast<double>(index) + share) / static_cast<double>(count));
    });
    if (!request.times_finalists) return;
    tuner.time_finalists();
    tuner.conclude();
  };
  for_each_case(workload, request, device, series, tune_case);
}

}  // namespace

Options options_of(TuneRequest& request) {
  return without(options_of(static_cast<CasesRequest&>(request)), {"--no-tuning"}) +
         Options{
             {"--budget", "budget", &request.budget_seconds, "Seconds to search for, over all the cases"},
             {"--fresh", "fresh", &request.fresh, "Start again, in place of going on from an earlier search"},
         };
}

void perform(const TuneRequest& request, Engine& engine, TuneResult& result) {
  run_series(request, engine, FileLock::Mode::exclusive, result,
             [&](const Workload& workload, Device& device) { tune_cases(workload, request, engine, device, result); });
}

}  // namespace kiln
