#pragma once

#include "spec/spec.hpp"
#include "tensor/array.hpp"

namespace kiln {

/// Values that depend only on the seed, the tensor's name and each element's position, so that a run replays on any
/// number of cores. `scale` widens the spread of normal floats; a stated range or constant may have a meaning to keep.
Array generate(const Tensor& tensor, const InitSpec& init, const Scope& scope, uint64_t seed, double scale = 1);

}  // namespace kiln
