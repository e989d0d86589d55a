#pragma once

#include "device/cuda/context.hpp"

namespace kiln {

/// `flush` is scratch memory, twice the size of the L2 cache, that outlives the timer.
std::unique_ptr<Timer> make_cuda_timer(Context& context, const Region& flush, std::function<void(const Stream&)> work,
                                       bool as_graph);

}  // namespace kiln
