#include "commands/compare.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

constexpr int64_t largest_report = 64 << 20;
constexpr int deepest_report = 32;
/// Two processes that time one short kernel differ by about this much.
constexpr double least_noise_us = 0.3;

SavedRun read_saved_run(const nlohmann::json& run, const nlohmann::json& report) {
  SavedRun saved{.spec = run.value("spec", report.value("spec", "")),
                 .variant = run.value("variant", ""),
                 .shape = run.value("dtype", ""),
                 .status = run.at("status"),
                 .device = run.value("device_name", "")};
  for (const char* key : {"dims", "scalars"}) {
    const nlohmann::json values = run.value(key, nlohmann::json::object());
    for (const auto& [name, value] : values.items()) saved.shape += kiln::format(" {}={}", name, value.dump());
  }
  if (!run.contains("timing") || saved.status != "ok") return saved;
  const nlohmann::json& timing = run.at("timing");
  saved.time = {.median_us = timing.at("median_us"),
                .p10_us = timing.at("p10_us"),
                .p90_us = timing.at("p90_us"),
                .samples = timing.at("samples"),
                .warm_l2 = timing.value("l2", "") == "warm"};
  if (timing.contains("clocks")) saved.time->clocks = Clocks{.sm_mhz = timing.at("clocks").at("sm_mhz")};
  return saved;
}

std::vector<SavedRun> load_saved_runs(const std::string& path) {
  const InputFile file(path);
  if (file.size() > largest_report)
    reject({path}, "it is larger than {}, the most for a report", format_bytes(largest_report));
  return parse_saved_runs(decode_text(file.read(0, file.size())), path);
}

/// The standard error of the median, were the samples normally distributed.
double error_of_median(const Measurement& time) {
  return 0.49 * (time.p90_us - time.p10_us) / std::sqrt(static_cast<double>(time.samples));
}

ComparedRun compare_pair(const SavedRun& before, const SavedRun& after, double threshold_percent) {
  using enum ComparedRun::Verdict;
  if (!before.time) return {before, after, added};
  if (!after.time) return {before, after, failed};
  const double noise = std::max({before.time->median_us * threshold_percent / 100, least_noise_us,
                                 3 * std::hypot(error_of_median(*before.time), error_of_median(*after.time))});
  const double change = after.time->median_us - before.time->median_us;
  return {before, after, change > noise ? slower : change < -noise ? faster : within_noise, noise};
}

void warn_of_differences(const SavedRun& before, const SavedRun& after, std::vector<std::string>& warnings) {
  const auto warn = [&](const std::string& text) {
    if (std::ranges::count(warnings, text) == 0) warnings.push_back(text);
  };
  if (before.spec != after.spec) warn(kiln::format("the specs differ: {} and {}", before.spec, after.spec));
  if (!before.time || !after.time) return;
  if (before.device != after.device) warn(kiln::format("the devices differ: {} and {}", before.device, after.device));
  if (before.time->warm_l2 != after.time->warm_l2) warn("only one report was timed with --warm");
  if (!before.time->clocks || !after.time->clocks) return;
  const auto first = static_cast<double>(before.time->clocks->sm_mhz);
  const auto second = static_cast<double>(after.time->clocks->sm_mhz);
  if (std::abs(second - first) > first / 20)
    warn(kiln::format("the clocks differ at {}: {} and {} MHz", before.shape, first, second));
}

}  // namespace

bool CompareResult::is_regression() const {
  using enum ComparedRun::Verdict;
  return std::ranges::any_of(runs,
                             [](const ComparedRun& run) { return run.verdict == slower || run.verdict == failed; });
}

std::string_view name_of(ComparedRun::Verdict verdict) {
  return std::array{"faster", "slower", "within_noise", "failed", "added", "removed"}.at(static_cast<size_t>(verdict));
}

Options options_of(CompareRequest& request) {
  return {
      {"BEFORE", "", &request.before, "What run, bench, tune or profile printed with --json", {.is_required = true}},
      {"AFTER", "", &request.after, "The same from a later run", {.is_required = true}},
      {"--threshold",
       "",
       &request.threshold_percent,
       "The percentage by which times may differ and count as the same",
       {.least = 0}},
  };
}

std::vector<SavedRun> parse_saved_runs(std::string_view json, const std::string& path) {
  const auto limit_depth = [&](int depth, auto, auto&) {
    if (depth > deepest_report)
      reject({path}, "it is nested more than {} deep, and so is not a report", deepest_report);
    return true;
  };
  std::vector<SavedRun> runs;
  try {
    const auto report = nlohmann::json::parse(json, limit_depth);
    for (const nlohmann::json& run : report.value("runs", nlohmann::json::array()))
      runs.push_back(read_saved_run(run, report));
    if (runs.empty()) runs.push_back(read_saved_run(report, report));
  } catch (const nlohmann::json::exception& error) {
    reject({path}, "it is not a report that --json printed: {}", error.what());
  }
  for (const SavedRun& run : runs) {
    if (run.time && (run.time->median_us <= 0 || run.time->samples <= 0))
      reject({path}, "the time at {} has no samples or no length", run.shape);
  }
  return runs;
}

CompareResult compare_reports(const CompareRequest& request) {
  const std::vector<SavedRun> before = load_saved_runs(request.before);
  const std::vector<SavedRun> after = load_saved_runs(request.after);
  std::vector<bool> is_paired(after.size());
  CompareResult result;
  for (const SavedRun& old : before) {
    // With one run of a shape on each side, it is the choice of variant that is being compared too.
    const bool is_alone = std::ranges::count(before, old.shape, &SavedRun::shape) == 1 &&
                          std::ranges::count(after, old.shape, &SavedRun::shape) == 1;
    size_t i = 0;
    while (i < after.size() &&
           (is_paired[i] || after[i].shape != old.shape || (!is_alone && after[i].variant != old.variant)))
      ++i;
    // A command that failed before it had a shape stands for all its runs.
    if (after.size() == 1 && after[0].shape.empty() && after[0].status != "ok") i = 0;
    if (i == after.size()) {
      if (old.time) result.runs.push_back({old, std::nullopt, ComparedRun::Verdict::removed});
      continue;
    }
    is_paired[i] = true;
    if (old.time && !after[i].time && after[i].status == "ok")
      reject({request.after}, "the run at {} was not timed", old.shape);
    if (old.time || after[i].time) result.runs.push_back(compare_pair(old, after[i], request.threshold_percent));
    if (!after[i].shape.empty()) warn_of_differences(old, after[i], result.warnings);
  }
  if (std::ranges::none_of(result.runs, [](const ComparedRun& run) { return run.after && run.before->time; })) {
    reject({request.before}, "no run that was timed here has the same dtype, dims and scalars as one in {}",
           request.after);
  }
  for (size_t i = 0; i < after.size(); ++i) {
    if (!is_paired[i] && after[i].time) result.runs.push_back({std::nullopt, after[i], ComparedRun::Verdict::added});
  }
  return result;
}

}  // namespace kiln
