#include "service/queue/distribute.hpp"

#include <atomic>

#include "base/text.hpp"
#include "os/parallel.hpp"
#include "service/merge.hpp"

namespace kiln {
namespace {

constexpr int most_parts_at_once = 64;
constexpr int most_searches_at_once = 8;
constexpr int64_t fewest_trials_in_a_part = 8;
constexpr int64_t points_in_a_part = 4;

using Records = std::vector<Named<TuningRecord>>;

class Distributor {
 public:
  Distributor(Job job, Executor& executor, const TuningStore& tuning, const Control& control)
      : job_(std::move(job)), executor_(executor), tuning_(tuning), control_(control) {
    request_of(job_).records.emplace();
  }

  Reply run() {
    if (has_parts(job_) || (request_of(job_).use_tuning && tuning_.count() > 0)) {
      outline_ = outline_of(job_, search_ != nullptr, executor_, control_);
      if (outline_.status() == Status::environment_error) return failed_reply(job_, *outline_.error);
      read_records();
    }
    const auto* checking = std::get_if<CheckRequest>(&job_);
    if (checking != nullptr && !outline_.variants.empty()) return check(with_seed(*checking));
    if (part_of<CasesRequest>(job_) != nullptr && !outline_.cases.empty()) return time_cases();
    return executor_.perform(job_, control_);
  }

 private:
  static int64_t parts_for(int64_t points) { return (points + points_in_a_part - 1) / points_in_a_part; }

  Reply time_cases() {
    std::vector<Reply> parts(outline_.cases.size());
    for (const auto& [name, points] : outline_.cases) total_ += 1 + parts_for(points);
    const Deadline budget = search_ != nullptr ? Deadline(search_->budget_seconds) : Deadline::never();
    const auto do_case = [&](int64_t i) {
      const Job job = for_case(job_, outline_.cases[i].name);
      parts[i] = search_ != nullptr ? tune(std::get<TuneRequest>(job), outline_.cases[i].value, budget)
                                    : perform(job, [] { return false; }).value();
    };
    parallel_for(std::ssize(parts), do_case, search_ != nullptr ? most_searches_at_once : most_parts_at_once);
    return merge_replies(job_, std::move(parts));
  }

  void read_records() {
    if ((search_ != nullptr && search_->fresh) || outline_.spec.empty()) return;
    for (const std::string& path : tuning_.paths(outline_.spec)) {
      attempt([&] { request_of(job_).records->push_back({path, read_tuning_record(path)}); });
    }
  }

  /// Nothing if it becomes needless first.
  std::optional<Reply> perform(const Job& part, const std::function<bool()>& is_needless) {
    std::optional<Reply> reply;
    try {
      reply = executor_.perform(part, {[&] { return is_needless() || control_.is_cancelled(); }, control_.started});
    } catch (const Cancelled&) {
      if (!is_needless()) throw;
    }
    const std::scoped_lock lock(mutex_);
    ++done_;
    control_.progress(kiln::format("{} of {}", done_, count_of(total_, "job")),
                      static_cast<double>(done_) / static_cast<double>(total_));
    return reply;
  }

  Reply check(const CheckRequest& request) {
    const int64_t trials = request.trials;
    const int64_t length = std::max(fewest_trials_in_a_part, trials / most_parts_at_once + 1);
    const int64_t stretches = (trials + length - 1) / length;
    total_ = stretches * std::ssize(outline_.variants);
    std::vector<std::optional<Reply>> replies(total_);
    std::vector<std::atomic<bool>> has_failed(total_);
    const auto do_stretch = [&](int64_t i) {
      CheckRequest part = request;
      part.only_variant = outline_.variants[i / stretches];
      part.first = i % stretches * length;
      part.end = part.first + length;
      const auto earlier = std::span(has_failed).subspan(i - i % stretches, i % stretches);
      replies[i] =
          perform(part, [&] { return std::ranges::any_of(earlier, [](auto& failed) { return failed.load(); }); });
      has_failed[i] =
          replies[i] && std::ranges::any_of(checks_of(*replies[i]), [](auto& one) { return one.failure.has_value(); });
    };
    parallel_for(total_, do_stretch, most_parts_at_once);

    std::vector<Reply> parts;
    for (std::optional<Reply>& reply : replies) {
      if (reply) parts.push_back(std::move(*reply));
    }
    return merge_replies(job_, std::move(parts));
  }

  /// Adds a part's trials to those that are known, and saves them, so that a search that is stopped can go on.
  void learn(Records& records, TuningRecord found) const {
    for (const auto& [path, known] : records) {
      for (const TuningTrial& trial :
           known.is_same_search(found) ? std::span(known.trials) : std::span<const TuningTrial>()) {
        if (std::ranges::count(found.trials, trial.point, &TuningTrial::point) == 0)
          insert_by_rank(found.trials, trial);
      }
    }
    tuning_.save(found);
    keep_record(records, {tuning_.path_of(found), found});
  }

  /// The last job tries whatever the parts have left, if there is time, and then times the finalists beside the
  /// baseline.
  Reply tune(const TuneRequest& request, int64_t points, const Deadline& budget) {
    TuneRequest last = request;
    std::optional<int64_t> resumed;
    const auto do_points = [&](int64_t i) {
      TuneRequest part = request;
      part.first = i * points_in_a_part;
      part.end = part.first + points_in_a_part;
      part.times_finalists = false;
      part.measures_roof = false;
      std::optional<Reply> reply = perform(part, [&] { return budget.passed(); });
      if (!reply || searches_of(*reply).empty()) return;
      const std::scoped_lock lock(mutex_);
      resumed = searches_of(*reply)[0].resumed;
      learn(*last.records, searches_of(*reply)[0].record);
    };
    parallel_for(parts_for(points), do_points, most_parts_at_once);

    last.fresh = false;
    last.budget_seconds = std::max(budget.seconds_left(), 1e-9);
    Reply reply = perform(last, [] { return false; }).value();
    for (Search& search : searches_of(reply)) {
      search.resumed = resumed.value_or(search.resumed);
      search.path = tuning_.path_of(search.record);
      tuning_.save(search.record);
    }
    return reply;
  }

  Job job_;
  const TuneRequest* search_ = std::get_if<TuneRequest>(&job_);
  Executor& executor_;
  const TuningStore& tuning_;
  const Control& control_;
  OutlineResult outline_;
  std::mutex mutex_;
  int64_t total_ = 0;
  int64_t done_ = 0;
};

}  // namespace

Reply distribute(const Job& job, Executor& executor, const TuningStore& tuning, const Control& control) {
  Reply reply;
  const auto failure = attempt([&] { reply = Distributor(job, executor, tuning, control).run(); });
  return failure ? failed_reply(job, *failure) : std::move(reply);
}

DeviceList QueueExecutor::devices() {
  DeviceList list;
  if (const auto failure = attempt([&] { list.devices = producer_.devices(); })) list.why_no_gpu = failure->what();
  return list;
}

}  // namespace kiln
