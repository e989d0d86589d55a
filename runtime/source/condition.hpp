#pragma once

#include "source/macros.hpp"

namespace kiln {

/// Whether the condition of an #if holds, as far as these macros tell. What only the compiler knows, such as
/// `__has_builtin(x)`, counts as 0, and all arithmetic is signed.
bool condition_holds(std::span<const MacroToken> condition, Macros& macros);

}  // namespace kiln
