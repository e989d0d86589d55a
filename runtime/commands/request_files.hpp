#pragma once

#include "select/request.hpp"

namespace kiln {

/// The specs, sources, headers and tensor files that a request reads, as far as they can be told. It never fails.
std::vector<std::string> files_read_by(const Request& request);

/// Those of them that exist, for another machine to read in their place.
SentFiles files_to_send(const Request& request);

}  // namespace kiln
