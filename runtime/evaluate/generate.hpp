#pragma once

#include "tensors/array.hpp"
#include "spec/spec.hpp"

namespace kiln {

/// Values that depend only on the seed, the tensor's name and each element's position, so that a run replays on any
/// number of cores.
Array generate(const Tensor& tensor, const InitSpec& init, const Scope& scope, uint64_t seed);

}  // namespace kiln
