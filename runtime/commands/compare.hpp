// `kiln compare`: whether the runs in one saved JSON report are faster or slower than those in another.
#pragma once

#include "commands/options.hpp"
#include "measure/result.hpp"

namespace kiln {

struct CompareRequest {
  std::string before;
  std::string after;
  double threshold_percent = 3;
};

/// What a report says of one run.
struct SavedRun {
  std::string spec;
  std::string variant;
  std::string shape;  ///< the dtype, the dims and the scalars
  std::string status;
  std::string device;
  std::optional<Measurement> time;
};

struct ComparedRun {
  enum class Verdict { faster, slower, within_noise, failed, added, removed };

  std::optional<SavedRun> before;
  std::optional<SavedRun> after;
  Verdict verdict = Verdict::within_noise;
  double noise_us = 0;  ///< the most that the medians could differ by and still be within noise
};

struct CompareResult {
  std::vector<ComparedRun> runs;
  std::vector<std::string> warnings;

  /// Whether a run is slower, or no longer passes.
  [[nodiscard]] bool is_regression() const;
};

std::string_view name_of(ComparedRun::Verdict verdict);
Options options_of(CompareRequest& request);

/// The runs in the JSON of `run`, `bench`, `tune` or `profile`. `path` is for errors.
std::vector<SavedRun> parse_saved_runs(std::string_view json, const std::string& path);

/// Fails if no run that was timed in the first report is in the second.
CompareResult compare_reports(const CompareRequest& request);

}  // namespace kiln
