#pragma once

#include "plan/plan.hpp"

namespace kiln {

inline constexpr int64_t workspace_alignment = 256;

/// Where a plan's temps go. Those that raise errors are kept out of the caller's workspace, so that they can stay zero
/// from launch to launch with no work on the stream.
struct Layout {
  explicit Layout(const Plan& plan);

  struct Place {
    size_t tensor;
    bool is_flags;
    int64_t offset;
  };

  std::vector<Place> places;
  int64_t workspace_bytes = 0;
  int64_t flag_bytes = 0;
};

}  // namespace kiln
