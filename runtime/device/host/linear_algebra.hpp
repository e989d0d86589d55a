// The library steps, on Eigen. What a GPU's library leaves undefined is set to NaN here, so that relying on it shows.
#pragma once

#include "device/device.hpp"

namespace kiln {

void compute(const LibraryCall& call, Regions regions, const Deadline& deadline);

}  // namespace kiln
