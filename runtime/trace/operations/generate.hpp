// From a loop to the launch of a kernel. Extents, strides and numbers are arguments, so one binary serves many shapes.
#pragma once

#include "trace/recorder.hpp"

namespace kiln {

inline constexpr uint32_t operation_threads = 256;

Launch launch_of(Recorder& recorder, const Loop& loop);

/// The blocks that should share each row, so that a few long rows still fill a GPU.
int64_t parts_for(const Loop& loop);

Argument argument_of_words(const std::vector<int64_t>& words);

}  // namespace kiln
