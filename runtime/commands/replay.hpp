// A check as a command line, for a person to paste or for another process to run.

#include "commands/check.hpp"
#pragma once

namespace kiln {

/// The arguments of `kiln` for this check. It must have a seed.
std::vector<std::string> check_arguments(CheckRequest request);

/// "kiln check ...", quoted for a shell.
std::string check_command(const CheckRequest& request);

}  // namespace kiln
