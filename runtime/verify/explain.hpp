#pragma once

#include "verify/guarded_program.hpp"
#include "verify/output_checker.hpp"
#include "verify/result.hpp"

namespace kiln {

/// A launch that the checker has just found wrong.
struct WrongLaunch {
  GuardedProgram& guarded;
  LaunchSetup setup;
  OutputChecker& checker;
  /// The right outputs for the inputs that were in the same memory before; none if there were none.
  std::function<Arrays()> earlier;
};

/// Gives the result its diagnoses: what the data shows, and what experiments do, with more launches and with the
/// reference on altered inputs. Returns the error's message, which ends with the leading cause.
std::string explain(const WrongLaunch& launch, VerifyResult& result);

}  // namespace kiln
