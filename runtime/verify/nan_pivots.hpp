#pragma once

#include "verify/guarded_program.hpp"

namespace kiln {

/// After a Cholesky step on a GPU, raises its error for the first matrix that has a NaN for a pivot. cuSOLVER lets
/// those pass, and the host device does not.
void flag_nan_pivots(const Step& step, const GuardedProgram& guarded);

}  // namespace kiln
