#pragma once

#include "commands/request.hpp"

namespace kiln {

/// Visits each step, in loops too, whether or not it runs for some shape.
void for_each_step(const std::vector<StepSpec>& steps, const std::function<void(const StepSpec&)>& visit);

/// The specs, sources, headers and tensor files that a request reads, as far as they can be told. It never fails.
std::vector<std::string> files_read_by(const Request& request);

/// Those of them that exist, for another machine to read in their place.
SentFiles files_to_send(const Request& request);

}  // namespace kiln
