#include "report/grade.hpp"

#include "base/text.hpp"
#include "report/csv.hpp"
#include "report/html.hpp"
#include "report/json_parts.hpp"
#include "report/layout.hpp"

namespace kiln {
namespace {

std::string share_text(const GradeResult::Share& share, const GradeResult& result) {
  return kiln::format("{} of {} ({:.1f}%)", share.count, result.grades.size(), 100 * share.share);
}

std::string speedup_text(const Grade& grade) { return grade.speedup ? kiln::format("{:.2f}x", *grade.speedup) : ""; }

}  // namespace

std::string to_text(const GradeResult& result) {
  std::string text;
  if (!result.grades.empty()) {
    std::vector<std::vector<std::string>> rows{{"problem", "status", "time", "speed-up", ""}};
    for (const Grade& grade : result.grades) {
      const std::string remark =
          grade.error ? error_line(*grade.error).substr(grade.status().size() + 2) : join(grade.flags);
      rows.push_back({grade.problem, grade.status(), grade.median_us ? format_time(*grade.median_us) : "",
                      speedup_text(grade), remark.substr(0, remark.find('\n'))});
    }
    text = kiln::format("{}{}\n{}\n", result.spec, result.device ? " on " + result.device->name : "",
                        format_table(rows, "<<>><"));
  }
  for (const auto& share : result.shares()) add_rows(text, share.name, {share_text(share, result)});
  add_rows(text, "note", result.notes);
  add_rows(text, "warning", result.warnings);
  return printable(text);
}

std::string to_json(const GradeResult& result) {
  OrderedJson json = answer_json(result);
  json.erase("spec");
  json["folder"] = result.spec;
  json.update({{"notes", result.notes}, {"warnings", result.warnings}});
  json["count"] = result.grades.size();
  for (const auto& [name, count, share] : result.shares()) json["shares"][name] = share;
  json["grades"] = OrderedJson::array();
  for (const Grade& grade : result.grades) {
    OrderedJson entry{{"problem", grade.problem},   {"field", grade.field},      {"status", grade.status()},
                      {"compiles", grade.compiles}, {"right", grade.is_right()}, {"resumed", grade.is_resumed},
                      {"flags", grade.flags}};
    if (!grade.file.empty()) entry["file"] = grade.file;
    if (grade.error) entry["error"] = answer_json({grade.error})["error"];
    if (!grade.replay.empty()) entry["replay"] = grade.replay;
    if (grade.median_us) entry["median_us"] = *grade.median_us;
    if (grade.baseline_us) entry["baseline_us"] = *grade.baseline_us;
    if (grade.speedup) entry["speedup"] = *grade.speedup;
    json["grades"].push_back(entry);
  }
  return dump_report(result.status(), json);
}

std::string to_csv(const GradeResult& result) {
  const auto figure = [](std::optional<double> value) { return value ? kiln::format("{:.6g}", *value) : ""; };
  std::string text = "problem,field,file,status,compiles,right,median_us,baseline_us,speedup,flags,message\n";
  for (const Grade& grade : result.grades) {
    text += kiln::format("{},{},{},{},{},{},{},{},{},{},{}\n", grade.problem, grade.field, text_cell(grade.file),
                         grade.status(), grade.compiles, grade.is_right(), figure(grade.median_us),
                         figure(grade.baseline_us), figure(grade.speedup), join(grade.flags, " "),
                         text_cell(grade.error ? grade.error->what() : ""));
  }
  return text;
}

std::string to_html(const GradeResult& result) {
  std::vector<Bar> shares;
  for (const auto& share : result.shares()) shares.push_back({share.name, share.share, share_text(share, result)});
  std::vector<Named<std::vector<Bar>>> charts{{"Shares", shares}};
  for (const Grade& grade : result.grades) {
    if (const std::string title = "Speed-ups in " + grade.field; charts.back().name != title)
      charts.push_back({title, {}});
    const double speedup = grade.speedup.value_or(0);
    charts.back().value.push_back({grade.problem, speedup, grade.speedup ? speedup_text(grade) : grade.status(),
                                   !grade.is_right() ? "bad"
                                   : speedup > 1     ? "best"
                                                     : "plain"});
  }
  return page_of_bars(result, charts, to_text(result));
}

}  // namespace kiln
