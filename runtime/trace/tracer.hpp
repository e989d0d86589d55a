// Host code is a way to write a plan. A launcher is built with g++ and run on tensors that have shapes and no memory.
// Each allocation is recorded as a temp, each launch as a kernel step, and each tensor operation as steps of Kiln's
// own.
#pragma once

#include "trace/binding.hpp"
#include "trace/cuda_calls.hpp"

namespace kiln {

/// Starts the message of an `unsupported` error that is about one shape or dtype, and not about the launcher.
inline constexpr std::string_view refusal_prefix = "the launcher refuses: ";

/// The function that a call of this source would run.
OfferedFunction find_launcher(const KernelSource& source, const TraceContext& context);

/// The call's plan so far, with its own steps and temps added.
Plan trace_call(const LauncherCall& call, const TraceContext& context);

}  // namespace kiln
