// Causes that show in how a variant responds when its launch or its inputs are changed. These need no view into the
// reference.
#pragma once

#include "verify/diagnosis/experiment.hpp"

namespace kiln {

std::optional<Finding> find_nondeterminism(const Experiment& experiment, const WrongOutput& failure);

/// Launches with other values in the outputs and temps. `failure` then has poison only where nothing was written.
std::optional<Finding> find_unset_memory(const Experiment& experiment, WrongOutput& failure);

/// Ignored entries, a missing rescale, cancellation, overflow, rounding, or values that the variant does not expect.
std::optional<Finding> probe_inputs(const Experiment& experiment);

}  // namespace kiln
