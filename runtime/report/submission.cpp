// The record of a submission, for programs and for people.
#include "base/text.hpp"
#include "report/json_parts.hpp"
#include "report/layout.hpp"
#include "report/text.hpp"
#include "report/text_parts.hpp"

namespace kiln {

OrderedJson record_json(const SubmitResult& series) {
  const RunResult& run = series.submission->run;
  double max_abs_error = 0;
  for (const OutputReport& output : run.outputs) {
    max_abs_error = std::max(max_abs_error, output.comparison.value_or(Comparison{}).max_abs_error);
  }
  double tolerance_used = run.tolerance_used();
  for (const Check& check : series.checks) tolerance_used = std::max(tolerance_used, check.tolerance_used);

  const OrderedJson whole = result_json(run);
  OrderedJson json{
      {"trials", series.runs.size()}, {"max_abs_error", max_abs_error}, {"tolerance_used", tolerance_used}};
  for (const char* name :
       {"device_name", "variant", "dtype", "dims", "scalars", "launches", "peak_memory_bytes", "timing"}) {
    if (whole.contains(name)) json[name] = whole[name];
  }
  if (const auto floor = run.floor()) json["speed_of_light"] = floor->share;
  json["flags"] = series.submission->flags;
  return json;
}

void add_submission(std::string& text, const Submission& submission) {
  const auto& [run, flags] = submission;
  add_result(text, run);
  if (run.error) return;
  add_score(text, run);
  add_rows(text, "flags", {flags.empty() ? "none" : join(flags)});
}

}  // namespace kiln
