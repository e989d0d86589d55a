#pragma once

#include "device/cuda/context.hpp"

namespace kiln {

/// Through the virtual memory interface; nothing on a GPU that lacks it.
std::optional<Mapping> map_with_guard_pages(const Context& context, int64_t bytes);

}  // namespace kiln
