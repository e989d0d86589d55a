#pragma once

#include "compile/builder.hpp"

namespace kiln {

/// A plan and the binary of each of its kernels. It needs no device.
struct Program {
  Plan plan;
  std::vector<BuiltKernel> kernels;
};

/// For the host, it also fails if a kernel cannot be emulated, even when it is built again with `__KILN_HOST__`.
std::vector<BuiltKernel> build_kernels(std::span<const KernelSource> sources, Builder& builder,
                                       const BuildOptions& options);

/// Builds all of the plans' kernels at once, and checks every launch's arguments and limits.
std::vector<Program> build_programs(std::vector<Plan> plans, Builder& builder, const BuildOptions& options);

}  // namespace kiln
