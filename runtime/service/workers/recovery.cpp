#include "service/workers/recovery.hpp"

#include "commands/replay.hpp"
#include "service/merge.hpp"

namespace kiln {
namespace {

/// Each part reads the whole spec, so a check of more variants is split only once it has lost its device.
constexpr size_t most_parts_at_first = 16;

class Recovery {
 public:
  Recovery(const Job& job, Executor& executor, const Control& control)
      : job_(job), executor_(executor), control_(control), outline_(outline_of(job, false, executor, control)) {}

  Reply run() {
    if (const auto* request = std::get_if<CheckRequest>(&job_)) {
      const CheckRequest seeded = with_seed(*request);
      if (outline_.variants.size() > most_parts_at_first) {
        if (Reply whole = executor_.perform(seeded, control_); !whole.lost_device) return whole;
      }
      check_variants(seeded);
    } else {
      time_cases();
    }
    return count_ > 0 ? merge_replies(job_, std::move(parts_)) : executor_.perform(job_, control_);
  }

 private:
  void check_variants(const CheckRequest& request) {
    const std::vector<std::string> variants =
        request.only_variant.empty() ? outline_.variants : std::vector{request.only_variant};
    count_ = variants.size();
    for (index_ = 0; index_ < count_; ++index_) check(request, variants[index_]);
  }

  void time_cases() {
    count_ = outline_.cases.size();
    for (index_ = 0; index_ < count_; ++index_) {
      const Job job = for_case(job_, outline_.cases[index_].name);
      if (const auto* request = std::get_if<TuneRequest>(&job)) {
        // What one case leaves unspent goes to the rest.
        tune(*request, spent() + (request->budget_seconds - spent()) / static_cast<double>(count_ - index_));
      } else {
        bench(std::get<BenchRequest>(job));
      }
    }
  }

  /// A wait for the GPU's lock is not charged to a search's budget.
  [[nodiscard]] double spent() const { return watch_.seconds() - waited_; }

  /// If the worker is lost with its answer, the loss becomes a run, so that the report says where it was.
  Reply perform(const Job& job) {
    Control scaled = control_;
    scaled.progress = [&](const std::string& text, std::optional<double> share) {
      if (share) share = (static_cast<double>(index_) + *share) / static_cast<double>(count_);
      control_.progress(text, share);
    };
    Reply reply = executor_.perform(job, scaled);
    SeriesResult& series = series_of(reply);
    waited_ += series.waited_seconds;
    if (!reply.lost_device || series.device) return reply;

    series.spec = outline_.spec;
    series.device = outline_.device;
    RunResult& run = series.runs.emplace_back(series.blank_run());
    run.error = series.error;
    if (const auto* request = std::get_if<CheckRequest>(&job)) {
      run.variant = request->only_variant;
    } else {
      run.case_name = outline_.cases[index_].name;
    }
    return reply;
  }

  void check(CheckRequest request, const std::string& variant) {
    request.only_variant = variant;
    auto& series = std::get<CheckResult>(parts_.emplace_back(perform(request)).result);
    if (!series.checks.empty() || series.runs.empty()) return;
    request.variant = variant;
    series.seed = request.seed;
    series.checks.push_back({.variant = variant, .failure = series.runs[0], .replay = check_command(request)});
  }

  /// A loss spoils the times of all the case's variants, so it is run again without those that have failed.
  void bench(BenchRequest request) {
    std::vector<std::string>& left_out = request.left_out;
    while (true) {
      Reply& reply = parts_.emplace_back(perform(request));
      if (!reply.lost_device) return;
      const size_t before = left_out.size();
      for (const RunResult& run : series_of(reply).runs) {
        if (!run.variant.empty() && std::ranges::count(left_out, run.variant) == 0) left_out.push_back(run.variant);
      }
      if (left_out.size() == before) return;
    }
  }

  /// The point that lost the device is in the record, so the search goes on as a later one would.
  void tune(TuneRequest request, double until_spent) {
    std::optional<int64_t> resumed;
    for (int64_t failures = 0;;) {
      request.budget_seconds = std::max(until_spent - spent(), 1e-9);
      Reply reply = perform(request);
      std::vector<Search>& searches = searches_of(reply);
      const int64_t before = failures;
      if (!searches.empty()) {
        Search& search = searches[0];
        search.resumed = resumed.emplace(resumed.value_or(search.resumed));
        failures = std::ranges::count_if(search.record.trials,
                                         [](const TuningTrial& trial) { return trial.status != Status::ok; });
        if (request.records) keep_record(*request.records, {search.path, search.record});
      }
      if (!reply.lost_device || failures <= before) return parts_.push_back(std::move(reply));
      request.fresh = false;
      if (spent() >= until_spent) request.end = 0;
    }
  }

  const Job& job_;
  Executor& executor_;
  const Control& control_;
  OutlineResult outline_;
  Stopwatch watch_;
  double waited_ = 0;
  size_t index_ = 0;
  size_t count_ = 0;
  std::vector<Reply> parts_;
};

}  // namespace

Reply perform_with_recovery(const Job& job, Executor& executor, const Control& control) {
  return has_parts(job) ? Recovery(job, executor, control).run() : executor.perform(job, control);
}

}  // namespace kiln
