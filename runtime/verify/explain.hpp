#pragma once

#include "verify/output_checker.hpp"

namespace kiln {

/// A launch that the judge has just found wrong.
struct WrongLaunch {
  const Workload& workload;
  GuardedProgram& guarded;
  LaunchSetup pass;
  OutputChecker& judge;
  /// The right outputs for the inputs that were in the same memory before; none if there were none.
  std::function<Arrays()> earlier;
};

/// Gives the result its diagnoses: what the data shows, and what experiments do, with more launches and with the
/// reference on altered inputs. Returns the leading cause as the end of a message, or an empty string.
std::string explain(const WrongLaunch& launch, Result& result);

}  // namespace kiln
