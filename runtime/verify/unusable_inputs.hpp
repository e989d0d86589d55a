// The values that `check` draws may be more than any kernel can handle.
#pragma once

#include "verify/output_checker.hpp"

namespace kiln {

/// A failure on such values.
struct DrawnFailure {
  OutputChecker& checker;
  bool raised_error;  ///< the plan raised one of its own errors
  bool is_large;      ///< the shape is far larger than those that the spec's own bounds were stated for
  const Plan& plan;   ///< the variant's
  /// Gives the inputs as they are with no scale and no pattern.
  std::function<Arrays()> ordinary_inputs;
};

/// Why a right kernel might have failed on these inputs too, if there is a reason.
std::optional<std::string> why_unusable(const DrawnFailure& failure, VerifyResult& result);

}  // namespace kiln
