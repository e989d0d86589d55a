#pragma once

#include "commands/check.hpp"

namespace kiln {

/// The timed run of a candidate that has passed its trials.
struct Submission {
  RunResult run;
  std::vector<std::string> flags;  ///< what a reviewer should know of it; part of the public contract

  KILN_FIELDS(run, flags)
};

struct SubmitResult : CheckResult {
  std::optional<Submission> submission;

  KILN_FIELDS_AFTER(CheckResult, submission)
};

/// A check, and if that passes, a run on yet other inputs that is timed beside the baseline and the ceilings.
struct SubmitRequest : CheckRequest {
  static constexpr std::string_view name = "submit";
  using Result = SubmitResult;
};

Options options_of(SubmitRequest& request);
void perform(const SubmitRequest& request, Engine& engine, SubmitResult& result);

}  // namespace kiln
