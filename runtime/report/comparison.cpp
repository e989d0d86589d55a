#include "report/comparison.hpp"

#include "base/text.hpp"
#include "report/json_parts.hpp"
#include "report/layout.hpp"

namespace kiln {
namespace {

std::optional<double> change_percent(const ComparedRun& run) {
  if (!run.before || !run.after || !run.before->time || !run.after->time) return std::nullopt;
  return 100 * (run.after->time->median_us / run.before->time->median_us - 1);
}

std::string time_or_status(const std::optional<SavedRun>& run) {
  return !run ? "-" : run->time ? format_time(run->time->median_us) : run->status;
}

const char* overall_status(const CompareResult& result) { return result.is_regression() ? "regression" : "ok"; }

}  // namespace

std::string to_text(const CompareResult& result) {
  std::vector<std::vector<std::string>> rows{{"shape", "variant", "before", "after", "change", "verdict"}};
  for (const ComparedRun& run : result.runs) {
    const SavedRun& first = run.before ? *run.before : *run.after;
    const bool has_other_variant = run.after && !run.after->variant.empty() && run.after->variant != first.variant;
    const std::optional<double> change = change_percent(run);
    rows.push_back({first.shape, first.variant + (has_other_variant ? ", then " + run.after->variant : ""),
                    time_or_status(run.before), time_or_status(run.after),
                    change ? kiln::format("{:+.1f}%", *change) : "",
                    replace_all(std::string(name_of(run.verdict)), "_", " ")});
  }
  std::string text = format_table(rows, "<<>>><");
  add_rows(text, "warning", result.warnings);
  return printable(text + overall_status(result) + "\n");
}

std::string to_json(const CompareResult& result) {
  OrderedJson json{{"status", overall_status(result)}, {"runs", OrderedJson::array()}, {"warnings", result.warnings}};
  for (const ComparedRun& run : result.runs) {
    OrderedJson& row = json["runs"].emplace_back(
        OrderedJson{{"shape", (run.before ? run.before : run.after)->shape}, {"verdict", name_of(run.verdict)}});
    for (const auto& [key, saved] : {std::pair{"before", run.before}, {"after", run.after}}) {
      if (saved) row[key] = {{"variant", saved->variant}, {"status", saved->status}};
      if (saved && saved->time) row[key]["median_us"] = saved->time->median_us;
    }
    if (const auto change = change_percent(run)) row.update({{"change_percent", *change}, {"noise_us", run.noise_us}});
  }
  return dump_report(Status::ok, json);
}

}  // namespace kiln
