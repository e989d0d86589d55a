#pragma once

#include "spec/plan.hpp"

namespace kiln {

/// A step's options as NVRTC takes them. Those of nvcc's that say nothing about device code are left out.
std::vector<std::string> nvrtc_options(const KernelSource& source, const Trust& trust = {});

}  // namespace kiln
