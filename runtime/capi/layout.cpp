#include "capi/layout.hpp"

#include <algorithm>

namespace kiln {

Layout::Layout(const Plan& plan) {
  for (size_t i = 0; i < plan.tensors.size(); ++i) {
    if (plan.tensors[i].role != Role::temp) continue;
    const bool is_flags =
        std::ranges::any_of(plan.errors, [&](const ErrorFlags& error) { return error.flags.tensor == i; });
    int64_t& end = is_flags ? flag_bytes : workspace_bytes;
    places.push_back({i, is_flags, end});
    if (plan.tensors[i].bytes() > (int64_t{1} << 62) - end) reject({}, "the plan's temps do not fit in 2^62 bytes");
    end += (plan.tensors[i].bytes() + workspace_alignment - 1) / workspace_alignment * workspace_alignment;
  }
}

}  // namespace kiln
