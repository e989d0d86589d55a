#pragma once

#include <cstddef>
#include <cstdint>

#include <string>
#include "base/handle.hpp"

namespace kiln {

using Pages = Handle<std::byte*>;

/// Zeroed memory straight from the system, with `guard_bytes` bytes on either side that fault when touched.
Pages map_pages(int64_t bytes, int64_t guard_bytes = 0);

/// The main memory that can be taken without swapping, and within the process's cgroups and resource limits. `root`
/// is put before /proc and /sys.
int64_t available_memory(const std::string& root = "");

}  // namespace kiln
