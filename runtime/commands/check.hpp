#pragma once

#include "commands/series.hpp"

namespace kiln {

/// How one variant fared in its trials.
struct Check {
  std::string variant;
  int64_t passed = 0;
  int64_t shapes = 0;                ///< the different ones among those that passed
  double tolerance_used = 0;         ///< the most by any of them
  std::vector<std::string> skipped;  ///< each trial that could not be checked, with the reason
  std::string why_not_run;
  Status status_if_not_run = Status::unsupported;
  std::optional<RunResult> failure;    ///< the first, which ends its trials
  std::optional<RunResult> smallest;   ///< that fails in the same way
  std::string replay;                  ///< the command for that
  std::vector<std::string> sanitized;  ///< the tools that found nothing
  int64_t emulated = 0;                ///< further small trials, which a GPU's kernel passed on the host device

  KILN_FIELDS(variant, passed, shapes, tolerance_used, skipped, why_not_run, status_if_not_run, failure, smallest,
              replay, sanitized, emulated)
};

struct CheckResult : SeriesResult {
  std::vector<Check> checks;
  std::optional<uint64_t> seed;  ///< that the trials come from

  KILN_FIELDS_AFTER(SeriesResult, checks, seed)
};

/// Runs each variant on many shapes and values, up to its first failure, which is then shrunk.
struct CheckRequest : TimedRequest {
  static constexpr std::string_view name = "check";
  using Result = CheckResult;

  int64_t trials = 24;  ///< for each variant
  double jitter = 0.15;
  bool sanitize = false;
  bool under_sanitizer = false;  ///< this is the process that `sanitize` starts

  // The part of the work that one job does; by default all of it.
  std::string only_variant;
  int64_t first = 0;
  int64_t end = INT64_MAX;

  bool skips_repair = false;

  KILN_FIELDS_AFTER(TimedRequest, trials, jitter, sanitize, under_sanitizer, only_variant, first, end, skips_repair)
};

Options options_of(CheckRequest& request);
void perform(const CheckRequest& request, Engine& engine, CheckResult& result);

/// The same, on a device that is open and locked.
void check_workload(const Workload& workload, const CheckRequest& request, Engine& engine, Device& device,
                    CheckResult& series);

}  // namespace kiln
