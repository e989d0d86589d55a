#pragma once

#include <span>

#include "source/unit.hpp"

namespace kiln {

/// A step's options as NVRTC takes them. Those of nvcc's that say nothing about device code are left out.
/// The names in `files` tell a subtraction in a macro from a flag after it.
std::vector<std::string> nvrtc_options(const KernelSource& source, const Trust& trust = {},
                                       std::span<const SourceFile> files = {});

}  // namespace kiln
