#pragma once

#include "verify/guarded_program.hpp"
#include "verify/output_checker.hpp"
#include "verify/result.hpp"

namespace kiln {

/// A launch that the checker has just found wrong.
struct WrongLaunch {
  const Workload& workload;
  GuardedProgram& guarded;
  LaunchSetup setup;
  OutputChecker& checker;
  /// The right outputs for the inputs that were in the same memory before; none if there were none.
  std::function<Arrays()> earlier;
};

/// Gives the result its diagnoses: what the data shows, and what experiments do, with more launches and with the
/// reference on altered inputs. Returns the leading cause as the end of a message, or an empty string.
std::string explain(const WrongLaunch& launch, VerifyResult& result);

}  // namespace kiln
