#pragma once

#include "device/cuda/context.hpp"

namespace kiln {

/// How much memory a timer must write to clear the L2 cache.
int64_t flush_bytes(const Context& context);

/// `flush` is scratch memory of that size, which outlives the timer.
std::unique_ptr<Timer> make_cuda_timer(Context& context, Address flush, std::function<void(const Stream&)> work,
                                       bool as_graph);

/// Times `count` ways to do one job, briefly and from a cold L2. Of those that tie, it gives the first.
size_t find_fastest(Context& context, Address flush, size_t count,
                    const std::function<void(size_t, const Stream&)>& work);

}  // namespace kiln
