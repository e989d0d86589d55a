// The changes that undo the usual mistakes in a launch's grid and block.
#pragma once

#include "plan/plan.hpp"

namespace kiln {

struct GeometryEdit {
  std::string_view words;  ///< completes "it passes with ..."
  void (*change)(Geometry&);
  Location where;  ///< of the step

  /// False if the plan has no launch of that step, as when its grid has no blocks.
  bool apply(Plan& plan) const;
};

/// For each kernel step, the likeliest first. `reads_y` is whether the kernels use `blockIdx.y`.
std::vector<GeometryEdit> list_geometry_edits(const Plan& plan, bool reads_y);

}  // namespace kiln
