#pragma once

#include "commands/check.hpp"
#include "execute/program.hpp"
#include "select/workload.hpp"

namespace kiln {

/// compute-sanitizer's path. Fails if it is missing, or if the device is not one that it can watch.
std::string find_sanitizer(const Target& target);

/// Runs the first trials of a check again, in another process, under each of compute-sanitizer's tools. Throws the
/// first fault, placed by `program`'s sources, and adds each tool that finds none to `clean`.
void sanitize(const CheckRequest& request, const Target& target, const Program& program,
              std::vector<std::string>& clean);

}  // namespace kiln
