#pragma once

#include "commands/new.hpp"

namespace kiln {

/// A spec, with no reference, around the launcher of `source`, whose name may be empty. `keys` are more lines for its
/// step.
NewResult draft_from_launcher(const NewRequest& request, const KernelSource& source, const std::string& keys,
                              Builder& builder, const Limits& limits);

}  // namespace kiln
