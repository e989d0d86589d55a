// Causes that show when single entries along one axis of an input are changed.
#pragma once

#include "verify/diagnosis/experiment.hpp"

namespace kiln {

/// Entries that the variant ignores, entries that reach the wrong part of the result, or a missing rescale.
std::optional<Finding> probe_entries(const Experiment& experiment, LaunchBudget& launches);

}  // namespace kiln
