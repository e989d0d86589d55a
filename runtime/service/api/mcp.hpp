#pragma once

#include "service/api/catalog.hpp"
#include "service/executor.hpp"

namespace kiln {

/// Speaks the Model Context Protocol, one JSON-RPC message to a line, until the input ends and every call is answered.
void serve_mcp(SharedExecutor& executor, const Catalog& catalog, int input, int output);

}  // namespace kiln
