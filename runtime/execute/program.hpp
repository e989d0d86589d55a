#pragma once

#include "compile/builder.hpp"

namespace kiln {

/// A plan and the binary of each of its kernels. It needs no device.
struct Program {
  Plan plan;
  std::vector<BuiltKernel> kernels;
};

/// Builds all of the plans' kernels at once, and checks every launch's arguments and limits.
std::vector<Program> build_programs(std::vector<Plan> plans, Builder& builder, const BuildOptions& options);

}  // namespace kiln
