#pragma once

#include "verify/trials.hpp"

namespace kiln {

/// Looks, for a few seconds, for smaller dims and the usual scalars for which `fails` still holds. The last values for
/// which it did are the answer.
TrialValues shrink(TrialValues values, const TrialSource& source, const std::function<bool(const TrialValues&)>& fails);

}  // namespace kiln
