// A check as a command line, for a person to paste or for another process to run.
#pragma once

#include "commands/request.hpp"

namespace kiln {

/// The arguments of `kiln` for this check. It must have a seed.
std::vector<std::string> check_arguments(const Request& request);

/// "kiln check ...", quoted for a shell.
std::string check_command(const Request& request);

}  // namespace kiln
