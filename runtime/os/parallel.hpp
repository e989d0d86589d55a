#pragma once

#include <cstdint>
#include <functional>

namespace kiln {

/// The cores that this process may run on.
int core_count();

/// Calls `work(i)` for every i below `count`, on up to `threads` threads. Once a call throws no more are started, and
/// the exception with the lowest i is rethrown, so the error does not depend on timing.
void parallel_for(int64_t count, const std::function<void(int64_t)>& work, int threads = core_count());

}  // namespace kiln
