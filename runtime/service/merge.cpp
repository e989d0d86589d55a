#include "service/merge.hpp"

#include <random>
#include <set>

namespace kiln {
namespace {

template <class T>
void append(std::vector<T>& whole, std::vector<T>& part) {
  std::ranges::move(part, std::back_inserter(whole));
}

/// Adds a later stretch of the same variant's trials.
void extend(Check& check, Check later, const std::vector<Result>& runs) {
  check.passed += later.passed;
  check.tolerance_used = std::max(check.tolerance_used, later.tolerance_used);
  append(check.skipped, later.skipped);
  check.failure = std::move(later.failure);
  check.smallest = std::move(later.smallest);
  check.replay = std::move(later.replay);
  if (later.why_not_run.empty()) check.why_not_run.clear();

  std::set<std::string> shapes;
  for (const Result& run : runs) {
    if (run.variant == check.variant && !run.error) shapes.insert(describe_dims(run.dims));
  }
  check.shapes = std::ssize(shapes);
}

}  // namespace

Outline outline_of(const Job& job, Executor& executor, const Control& control) {
  Job asking{Verb::outline, job.request};
  asking.request.portion.counts_points = job.verb == Verb::tune;
  Outline outline = std::get<Outline>(executor.perform(asking, control).report);
  return outline.error ? Outline{{outline.error}} : outline;
}

Job with_seed(Job job) {
  if (!job.request.seed) job.request.seed = std::random_device{}();
  return job;
}

Job for_case(Job job, const std::string& name) {
  if (!name.empty()) job.request.cases = {name};
  return job;
}

Reply merge_replies(std::vector<Reply> parts) {
  Reply reply{Series{}};
  Series& whole = series_of(reply);
  std::optional<Error> nothing_ran;
  for (Reply& part : parts) {
    Series& series = series_of(part);
    const bool continues =
        !series.checks.empty() && !whole.checks.empty() && whole.checks.back().variant == series.checks[0].variant;
    if (continues && whole.checks.back().failure) continue;

    // That some trials could not be run counts against a check only if none could.
    const bool is_idle = !series.checks.empty() && !series.checks[0].why_not_run.empty();
    if (auto& error = is_idle ? nothing_ran : whole.error; !error) error = series.error;
    if (whole.spec.empty()) whole.spec = series.spec;
    if (!whole.device) whole.device = series.device;
    if (!whole.seed) whole.seed = series.seed;
    if (series.device && series.device->name != whole.device->name) {
      whole.warn(kiln::format("some of it ran on another model of card: {}", series.device->name));
    }
    for (const std::string& note : series.notes) whole.note(note);
    for (const std::string& warning : series.warnings) whole.warn(warning);
    append(whole.runs, series.runs);
    append(whole.searches, series.searches);
    if (continues) {
      extend(whole.checks.back(), std::move(series.checks[0]), whole.runs);
    } else {
      append(whole.checks, series.checks);
    }
    reply.printed += part.printed.substr(0, most_printed_bytes - reply.printed.size());
  }
  if (!whole.error && whole.runs.empty()) whole.error = nothing_ran;
  return reply;
}

void keep_record(std::vector<Named<TuningRecord>>& records, const Named<TuningRecord>& record) {
  std::erase_if(records, [&](const auto& other) { return other.value.is_same_search(record.value); });
  records.push_back(record);
}

}  // namespace kiln
