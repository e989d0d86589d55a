#include "base/text.hpp"
#include "report/layout.hpp"
#include "report/text_parts.hpp"

namespace kiln {

void add_diagnoses(std::string& text, const RunResult& result) {
  for (const Diagnosis& diagnosis : result.diagnoses) {
    std::vector<std::string> rows{
        kiln::format("{}: {} of {}", diagnosis.output, diagnosis.wrong, count_of(diagnosis.elements, "element"))};
    for (const WrongElement& element : diagnosis.worst) {
      rows.push_back(kiln::format("{} {}, and should be {}", to_string(element.index),
                                  element.is_unwritten ? "was never written" : "is " + element.got_text,
                                  element.expected_text));
    }
    add_rows(text, "wrong", rows);
    rows.clear();
    for (const Finding& finding : diagnosis.findings) rows.push_back(finding.text);
    add_rows(text, "diagnosis", rows);
  }
}

void add_check(std::string& text, const Check& check) {
  text += check.variant + "\n";
  if (!check.why_not_run.empty()) return add_rows(text, "not run", {check.why_not_run});
  if (check.passed > 0) {
    add_rows(text, "passed",
             {kiln::format("{} on {}, using at most {:.0f}% of the tolerance", count_of(check.passed, "trial"),
                           count_of(check.shapes, "shape"), 100 * check.tolerance_used)});
  }
  if (check.emulated > 0) add_rows(text, "emulated", {count_of(check.emulated, "small trial") + " on the host device"});
  if (!check.sanitized.empty()) add_rows(text, "clean", {"under compute-sanitizer's " + join(check.sanitized)});
  add_rows(text, "skipped", check.skipped);

  const auto add_failure = [&](const char* label, const std::optional<RunResult>& result) {
    if (!result || !result->error) return;
    std::vector<std::string> rows{values_text(*result), error_line(*result->error)};
    std::erase(rows, "");
    add_rows(text, label, rows);
    add_diagnoses(text, *result);
  };
  add_failure("failed", check.failure);
  if (check.failure) add_rows(text, "note", check.failure->notes);
  add_failure("smallest", check.smallest);
  if (!check.replay.empty()) add_rows(text, "replay", {check.replay});
}

}  // namespace kiln
