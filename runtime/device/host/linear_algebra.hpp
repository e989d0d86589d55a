// The library steps, on Eigen. What a GPU's library leaves undefined is set to NaN here, so that relying on it shows.
#pragma once

#include "device/device.hpp"

namespace kiln {

void compute(const Gemm& step, Regions regions, const Deadline& deadline);
void compute(const Cholesky& step, Regions regions, const Deadline& deadline);
void compute(const TriangularSolve& step, Regions regions, const Deadline& deadline);

}  // namespace kiln
