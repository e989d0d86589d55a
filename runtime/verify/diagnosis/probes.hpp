// Causes that show in how a variant responds when its inputs are changed. These need no view into the
// reference.
#pragma once

#include "verify/diagnosis/experiment.hpp"

namespace kiln {

/// Ties, ignored entries, a missing rescale, cancellation, overflow, rounding, or values that the variant does not
/// expect.
std::optional<Finding> probe_inputs(const Experiment& experiment);

}  // namespace kiln
