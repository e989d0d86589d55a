#include "service/workers/recovery.hpp"

#include "commands/replay.hpp"
#include "service/merge.hpp"

namespace kiln {
namespace {

class Recovery {
 public:
  Recovery(const Job& job, Executor& executor, const Control& control)
      : job_(job.verb == Verb::check ? with_seed(job) : job),
        executor_(executor),
        control_(control),
        outline_(outline_of({Verb::outline, job.request}, executor, control)) {}

  Reply run() {
    std::vector<std::string>& variants = outline_.variants;
    if (const std::string& only = job_.request.portion.variant; !only.empty()) variants = {only};
    count_ = job_.verb == Verb::check ? variants.size() : outline_.cases.size();
    if (count_ == 0) return executor_.perform(job_, control_);

    for (index_ = 0; index_ < count_; ++index_) {
      if (job_.verb == Verb::check) check(variants[index_]);
      if (job_.verb == Verb::bench) bench(for_case(job_, outline_.cases[index_].name));
      // What one case leaves unspent goes to the rest.
      const double share = (job_.request.budget_seconds - spent()) / static_cast<double>(count_ - index_);
      if (job_.verb == Verb::tune) tune(for_case(job_, outline_.cases[index_].name), spent() + share);
    }
    return merge_replies(std::move(parts_));
  }

 private:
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
    Series& series = series_of(reply);
    waited_ += series.waited_seconds;
    if (!reply.lost_device || series.device) return reply;

    series.spec = outline_.spec;
    series.device = outline_.device;
    Result& run = series.runs.emplace_back(Result{{series.error, series.spec, series.device}});
    run.variant = job.request.portion.variant;
    if (job.verb != Verb::check) run.case_name = outline_.cases[index_].name;
    return reply;
  }

  void check(const std::string& variant) {
    Job job = job_;
    job.request.portion.variant = variant;
    Reply& reply = parts_.emplace_back(perform(job));
    Series& series = series_of(reply);
    if (!series.checks.empty() || series.runs.empty()) return;
    job.request.variant = variant;
    series.seed = job.request.seed;
    series.checks.push_back({.variant = variant, .failure = series.runs[0], .replay = check_command(job.request)});
  }

  /// A loss spoils the times of all the case's variants, so it is run again without those that have failed.
  void bench(Job job) {
    std::vector<std::string>& left_out = job.request.portion.left_out;
    while (true) {
      Reply& reply = parts_.emplace_back(perform(job));
      if (!reply.lost_device) return;
      const size_t before = left_out.size();
      for (const Result& run : series_of(reply).runs) {
        if (!run.variant.empty() && std::ranges::count(left_out, run.variant) == 0) left_out.push_back(run.variant);
      }
      if (left_out.size() == before) return;
    }
  }

  /// The point that lost the device is in the record, so the search goes on as a later one would.
  void tune(Job job, double until_spent) {
    Request& request = job.request;
    std::optional<int64_t> resumed;
    for (int64_t failures = 0;;) {
      request.budget_seconds = std::max(until_spent - spent(), 1e-9);
      Reply reply = perform(job);
      std::vector<Search>& searches = series_of(reply).searches;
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
      if (spent() >= until_spent) request.portion.end = 0;
    }
  }

  Job job_;
  Executor& executor_;
  const Control& control_;
  Outline outline_;
  Stopwatch watch_;
  double waited_ = 0;
  size_t index_ = 0;
  size_t count_ = 0;
  std::vector<Reply> parts_;
};

}  // namespace

Reply perform_with_recovery(const Job& job, Executor& executor, const Control& control) {
  const bool has_parts = job.verb == Verb::check || job.verb == Verb::bench || job.verb == Verb::tune;
  return has_parts ? Recovery(job, executor, control).run() : executor.perform(job, control);
}

}  // namespace kiln
