#pragma once

#include "verify/diagnosis/experiment.hpp"

namespace kiln {

/// Gives the result its diagnoses: what the data shows, and what experiments do. `earlier` has the right outputs for
/// the inputs that were in the same memory before, if any were. Returns the error's message, which ends with the
/// leading cause.
std::string explain(const Experiment& experiment, const Arrays& earlier);

}  // namespace kiln
