#include <algorithm>

#include "base/text.hpp"
#include "report/layout.hpp"
#include "report/text.hpp"
#include "report/text_parts.hpp"

namespace kiln {
namespace {

using Row = std::vector<std::string>;

std::string shape_text(const RunResult& run) {
  return run.dtype ? kiln::format("{} {}", name_of(*run.dtype), describe_dims(run.dims)) : "";
}

Row run_row(const RunResult& run, bool starts_case) {
  Row row{starts_case ? run.case_name : "", starts_case ? shape_text(run) : "",
          run.variant + (run.tuning_record.empty() ? "" : " (tuned)") + (run.automatic.value_or(false) ? " *" : "")};
  const Measurement* time = run.time();
  row.emplace_back(time != nullptr ? format_time(time->median_us) : name_of(run.status()));
  if (time == nullptr) return row;
  row.push_back(kiln::format("{:.1f}%", 100 * (time->p90_us - time->p10_us) / time->median_us));
  row.push_back(run.speedup() ? kiln::format("{:.2f}x", run.speedup().value_or(0)) : "");
  if (const auto floor = run.floor()) {
    row.push_back(kiln::format("{:.0f}%", 100 * floor->share));
    row.emplace_back(floor->is_compute ? "of FLOPs" : "of a copy");
  }
  return row;
}

std::string runs_text(const std::vector<RunResult>& runs) {
  std::vector<Row> rows{{"case", "shape", "variant", "median", "spread", "speed-up", "ceiling"}};
  for (size_t i = 0; i < runs.size(); ++i) {
    rows.push_back(run_row(runs[i], i == 0 || runs[i].case_name != runs[i - 1].case_name));
  }
  return format_table(rows, "<<<>>>><") +
         "  * is the automatic choice; the spread is from the 10th to the 90th percentile\n";
}

std::string search_text(const Search& search, const std::vector<RunResult>& runs) {
  const TuningRecord& record = search.record;
  const auto winner = std::ranges::find_if(
      runs, [&](const RunResult& run) { return run.case_name == search.case_name && run.automatic.value_or(false); });
  std::string text = kiln::format("{}  {}\n", search.case_name.empty() ? record.subject.spec : search.case_name,
                                  winner == runs.end() ? "" : shape_text(*winner));
  add_rows(text, "tried",
           {kiln::format("{} of {}{}", search.points - search.untried, count_of(search.points, "point"),
                         search.resumed > 0 ? kiln::format(", {} of them earlier", search.resumed) : "")});
  std::map<std::string, std::vector<std::string>> groups;
  for (const TuningTrial& trial : record.trials) {
    const bool untuned = trial.point == record.untuned;
    if (trial.status == Status::ok) {
      const std::string row = kiln::format("{}: {}", format_time(trial.median_us), to_string(trial.point));
      if (groups["best"].size() < 3) groups["best"].push_back(row);
      if (untuned) groups["untuned"].push_back(row);
    } else {
      const bool cannot_launch = trial.status == Status::invalid_input || trial.status == Status::unsupported;
      const char* label = trial.status == Status::wrong_result ? "wrong" : cannot_launch ? "skipped" : "failed";
      groups[label].push_back(kiln::format("{}: {}", to_string(trial.point), trial.message));
    }
  }
  for (const char* label : {"best", "untuned", "wrong", "failed", "skipped"}) add_rows(text, label, groups[label]);
  if (winner != runs.end() && winner->baseline && winner->speedup()) {
    add_rows(text, "baseline",
             {kiln::format("{}: the speed-up is {:.2f}x", winner->baseline->variant, winner->speedup().value_or(0))});
  }
  if (!record.trials.empty()) add_rows(text, "record", {search.path});
  return text;
}

std::string series_heading(const SeriesResult& series) {
  return kiln::format("{} on {}: {}", series.spec, series.device->id, series.device->name);
}

std::string checks_text(const CheckResult& series, const std::optional<Submission>& submission) {
  if (!series.device || series.runs.empty()) return "";
  std::string text = kiln::format("{}, seed {}\n", series_heading(series), series.seed.value_or(0));
  for (const Check& check : series.checks) add_check(text, check);
  if (submission) add_submission(text, *submission);
  add_rows(text, "note", series.notes);
  add_rows(text, "warning", series.warnings);
  return printable(series.error ? text : text + "ok\n");
}

std::string timed_series_text(const SeriesResult& series, const std::vector<Search>& searches) {
  if (!series.device || series.runs.empty()) return "";
  std::string text = series_heading(series);
  const auto timed = std::ranges::find_if(series.runs, &RunResult::time);
  if (timed != series.runs.end()) text += timed->time()->warm_l2 ? ", L2 warm" : ", L2 cleared";
  text += "\n";
  for (const Search& search : searches) text += search_text(search, series.runs);
  if (searches.empty()) text += runs_text(series.runs);

  Answer remarks{.notes = series.notes, .warnings = series.warnings};
  std::vector<std::string> failures;
  for (const RunResult& run : series.runs) {
    const std::string prefix = run.case_name.empty() ? "" : run.case_name + ": ";
    for (const auto& [name, reason] : run.skipped)
      remarks.note(kiln::format("{}{} was skipped: {}", prefix, name, reason));
    for (const std::string& note : run.notes) remarks.note(prefix + note);
    for (const std::string& warning : run.warnings) remarks.warn(prefix + warning);
    if (!run.error) continue;
    const std::string seed = run.seed ? kiln::format("{}, seed {}: ", run.variant, *run.seed) : "";
    failures.push_back(prefix + seed + run.error->what());
  }
  add_rows(text, "failed", failures);
  add_rows(text, "note", remarks.notes);
  add_rows(text, "warning", remarks.warnings);
  return printable(series.error ? text : text + "ok\n");
}

}  // namespace

std::string to_text(const CheckResult& result) { return checks_text(result, std::nullopt); }

std::string to_text(const SubmitResult& result) { return checks_text(result, result.submission); }

std::string to_text(const BenchResult& result) { return timed_series_text(result, {}); }

std::string to_text(const TuneResult& result) { return timed_series_text(result, result.searches); }

}  // namespace kiln
