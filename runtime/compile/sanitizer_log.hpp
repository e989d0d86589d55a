#pragma once

#include <functional>
#include <optional>

#include "base/error.hpp"

namespace kiln {

/// The user's place for one in a unit, given the line of the log that has it, which also names the function.
using Locator = std::function<std::optional<Location>(std::string_view line, const Location& in_unit)>;

/// The first fault in a log of compute-sanitizer's, with the start of the log as its detail; nothing if there is none.
std::optional<Error> read_sanitizer_log(std::string_view log, const Locator& locate);

}  // namespace kiln
