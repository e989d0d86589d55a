#pragma once

#include <string>
#include "base/fields.hpp"
#include "spec/target.hpp"

namespace kiln {

/// The most that can be resident on an SM.
struct Occupancy {
  int64_t blocks = 0;
  double percent = 0;  ///< of the warps that it has room for
  std::string limit;   ///< what keeps it from being more; empty at 100%

  KILN_FIELDS(blocks, percent, limit)
};

/// What a block takes of an SM.
struct BlockUse {
  int64_t threads = 0;
  int64_t registers = 0;  ///< for each thread
  int64_t shared_bytes = 0;
};

Occupancy occupancy_of(const BlockUse& block, const Target& target);

/// The warps that an SM's register file holds, with this many registers for each thread.
int64_t warps_that_fit(int64_t registers);

}  // namespace kiln
