#include "report/brief.hpp"

#include "base/text.hpp"
#include "report/layout.hpp"
#include "report/render.hpp"
#include "report/text.hpp"
#include "report/text_parts.hpp"

namespace kiln {
namespace {

constexpr int64_t most_detail_lines = 30;
constexpr size_t most_line_bytes = 400;

std::string brief_error(const Error& error) {
  return error_line(error) + "\n" + some_lines(error.detail, 1, most_detail_lines);
}

/// "ok" comes first here, and last for a terminal.
std::string brief_success(std::string text) {
  if (const size_t at = text.rfind("\nok\n"); at != std::string::npos) text.erase(at + 1, 3);
  return "ok\n" + text;
}

std::string failed_run_text(const RunResult& result) {
  std::string text = brief_error(*result.error);
  if (result.dtype && result.status() != Status::compile_error) add_rows(text, "with", {values_text(result)});
  add_diagnoses(text, result);
  add_rows(text, "note", result.notes);
  return printable(text);
}

std::string failed_check_text(const CheckResult& series) {
  const auto check = std::ranges::find_if(series.checks, [](const Check& one) { return one.failure.has_value(); });
  if (check == series.checks.end()) return printable(brief_error(*series.error));

  std::string text = failed_run_text(*check->failure);
  if (series.status() == Status::compile_error && check->passed == 0) return text;
  if (check->smallest) add_rows(text, "smallest", {values_text(*check->smallest), check->smallest->error->what()});
  add_rows(
      text, "trials",
      {kiln::format("{} of '{}' passed before it; seed {}", check->passed, check->variant, series.seed.value_or(0))});
  return printable(text);
}

}  // namespace

std::string some_lines(std::string_view text, int64_t first, int64_t count) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (text.empty()) return "";
  const std::vector<std::string_view> lines = split(text, '\n');
  const int64_t end = std::min(std::ssize(lines), first - 1 + count);
  std::string kept;
  for (int64_t i = first - 1; i < end; ++i) kept.append(lines[i].substr(0, most_line_bytes)) += '\n';
  if (end < std::ssize(lines)) kept += kiln::format("[lines {} to {} are left out]\n", end + 1, lines.size());
  return kept;
}

std::string to_brief(const JobResult& result) {
  const Answer& answer = answer_of(result);
  if (!answer.error) return brief_success(render(result, ReportForm::text));
  if (const auto* run = part_of<RunResult>(result)) return failed_run_text(*run);
  if (const auto* compiled = part_of<CompileResult>(result)) return failed_run_text(as_run(*compiled));
  const auto* submitted = part_of<SubmitResult>(result);
  if (submitted != nullptr && submitted->submission) return failed_run_text(submitted->submission->run);
  if (const auto* checked = part_of<CheckResult>(result)) return failed_check_text(*checked);
  return printable(brief_error(*answer.error));
}

}  // namespace kiln
