#pragma once

#include "trace/recorder.hpp"

namespace kiln {

/// For each allocation of a finished record that can have an earlier one's memory, that one, as with PyTorch's caching
/// allocator. Only tensors that no kernel of the user's sees are shared, so those keep their poison and their own
/// names.
std::map<size_t, size_t> find_reusable(const Recorder& recorder, const std::map<size_t, size_t>& outputs);

}  // namespace kiln
