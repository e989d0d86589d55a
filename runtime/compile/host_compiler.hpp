#pragma once

#include "compile/compiler.hpp"
#include "os/toolkit.hpp"

namespace kiln {

/// The program that builds kernels for the host device: KILN_HOST_CXX, else g++.
std::string find_host_compiler();

/// The files that stand in for CUDA when kernel source is built for the CPU.
std::vector<SourceFile> host_shims();

/// Builds a job with g++ as a shared object, in `folder`, which must be empty.
CompileOutcome compile_for_host(const CompileJob& job, const Toolkit& toolkit, const std::string& folder,
                                const Limits& limits);

/// The error for a kernel that NVRTC accepts and g++ does not, naming the construct.
Error emulation_failure(std::string_view log, const SourceMap& map);

}  // namespace kiln
