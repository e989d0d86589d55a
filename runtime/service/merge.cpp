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
void extend(Check& check, Check later, const std::vector<RunResult>& runs) {
  check.passed += later.passed;
  check.tolerance_used = std::max(check.tolerance_used, later.tolerance_used);
  append(check.skipped, later.skipped);
  check.failure = std::move(later.failure);
  check.smallest = std::move(later.smallest);
  check.replay = std::move(later.replay);
  if (later.why_not_run.empty()) check.why_not_run.clear();

  std::set<std::string> shapes;
  for (const RunResult& run : runs) {
    if (run.variant == check.variant && !run.error) shapes.insert(describe_dims(run.dims));
  }
  check.shapes = std::ssize(shapes);
}

/// What every series has, but for its error.
void merge_series(SeriesResult& whole, SeriesResult& part) {
  if (whole.spec.empty()) whole.spec = part.spec;
  if (!whole.device) whole.device = part.device;
  if (part.device && part.device->name != whole.device->name) {
    whole.warn(kiln::format("some of it ran on another model of card: {}", part.device->name));
  }
  for (const std::string& note : part.notes) whole.note(note);
  for (const std::string& warning : part.warnings) whole.warn(warning);
  append(whole.runs, part.runs);
}

void add_printed(Reply& whole, const Reply& part) {
  whole.printed += part.printed.substr(0, most_printed_bytes - whole.printed.size());
}

Reply merge_checks(std::vector<Reply>& parts) {
  Reply reply{CheckResult{}};
  auto& whole = std::get<CheckResult>(reply.result);
  std::optional<Error> nothing_ran;
  for (Reply& each : parts) {
    auto& part = std::get<CheckResult>(each.result);
    const bool continues =
        !part.checks.empty() && !whole.checks.empty() && whole.checks.back().variant == part.checks[0].variant;
    if (continues && whole.checks.back().failure) continue;
    // That some trials could not be run counts against a check only if none could.
    const bool is_idle = !part.checks.empty() && !part.checks[0].why_not_run.empty();
    if (auto& error = is_idle ? nothing_ran : whole.error; !error) error = part.error;
    if (!whole.seed) whole.seed = part.seed;
    merge_series(whole, part);
    if (continues) {
      extend(whole.checks.back(), std::move(part.checks[0]), whole.runs);
    } else {
      append(whole.checks, part.checks);
    }
    add_printed(reply, each);
  }
  if (!whole.error && whole.runs.empty()) whole.error = nothing_ran;
  return reply;
}

}  // namespace

OutlineResult outline_of(const Job& job, bool counts_points, Executor& executor, const Control& control) {
  OutlineRequest request{request_of(job)};
  if (const auto* over_cases = part_of<CasesRequest>(job)) request.cases = over_cases->cases;
  request.counts_points = counts_points;
  OutlineResult outline = std::get<OutlineResult>(executor.perform(request, control).result);
  return outline.error ? OutlineResult{{outline.error}} : outline;
}

CheckRequest with_seed(CheckRequest request) {
  if (!request.seed) request.seed = std::random_device{}();
  return request;
}

Job for_case(Job job, const std::string& name) {
  if (!name.empty()) part_of<CasesRequest>(job)->cases = {name};
  return job;
}

Reply merge_replies(const Job& job, std::vector<Reply> parts) {
  if (std::holds_alternative<CheckRequest>(job)) return merge_checks(parts);
  Reply reply{blank_result(job)};
  for (Reply& part : parts) {
    if (!reply.answer().error) reply.answer().error = part.answer().error;
    merge_series(series_of(reply), series_of(part));
    if (std::holds_alternative<TuneRequest>(job)) append(searches_of(reply), searches_of(part));
    add_printed(reply, part);
  }
  return reply;
}

void keep_record(std::vector<Named<TuningRecord>>& records, const Named<TuningRecord>& record) {
  std::erase_if(records, [&](const auto& other) { return other.value.is_same_search(record.value); });
  records.push_back(record);
}

}  // namespace kiln
