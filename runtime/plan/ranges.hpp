// Sets of shapes, for compiling ahead of time.
#pragma once

#include <functional>

#include "plan/instance.hpp"

namespace kiln {

/// The values of a dim from `low` to `high`, both included.
struct DimRange {
  std::string name;
  int64_t low = 0;
  int64_t high = 0;
  int64_t step = 1;
};

/// Fails if a range is empty, repeated, or not that of a dim of the spec.
void check_ranges(const Spec& spec, const std::vector<DimRange>& ranges);

/// How many shapes the ranges make together; at most 2^62.
int64_t count_shapes(const std::vector<DimRange>& ranges);

/// Calls `visit` with the instance for each shape that the spec allows, the largest first, and fails if it allows none.
/// If there are more than `most`, it takes a sample, with the ends and the neighbours of powers of two, where the
/// choice of kernel tends to change.
void for_each_shape(const Spec& spec, const InstanceOptions& choices, const Target& target,
                    const std::vector<DimRange>& ranges, int64_t most,
                    const std::function<void(const Instance&)>& visit);

}  // namespace kiln
