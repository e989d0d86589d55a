// Vector clocks for a whole grid. A clock is an immutable tree, so those that know the same share their nodes.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace kiln::ptx {

struct ClockNode;
/// Null knows nothing.
using Clock = std::shared_ptr<const ClockNode>;

struct ClockNode {
  std::vector<Clock> children;
  std::vector<uint32_t> times;  ///< in a leaf: for each thread of one block, up to when its accesses are known
};

/// The later of each time. It is one of the two if that knows all that the other does.
Clock join(const Clock& a, const Clock& b);

/// A tree of this many levels has a leaf for each block.
int clock_levels(uint64_t blocks);
Clock clock_of_block(int levels, uint64_t block, std::vector<uint32_t> times);
uint32_t time_in(const Clock& clock, int levels, uint64_t block, uint32_t thread);

}  // namespace kiln::ptx
