#pragma once

#include "verify/diagnosis/experiment.hpp"

namespace kiln {

/// Looks for a change to the reference's inputs or to its code that makes it give what the variant gives. A match must
/// leave no more than rounding error, and hold on new inputs too.
std::vector<Finding> find_matching_changes(const Experiment& experiment);

}  // namespace kiln
