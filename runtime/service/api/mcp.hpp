#pragma once

#include "service/api/catalog.hpp"
#include "service/executor.hpp"

namespace kiln {

/// Speaks the Model Context Protocol, one JSON-RPC message to a line, until the input ends. Calls that are then under
/// way get a moment more, unless the input is a file, and are answered with an error if that is not enough.
void serve_mcp(SharedExecutor& executor, const Catalog& catalog, int input, int output);

}  // namespace kiln
