#pragma once

#include "select/workload.hpp"

namespace kiln {

/// Gives each of the result's kernels the source, PTX, cubin or SASS that the request asks for.
void emit(const Program& program, const Request& request, Result& result);

}  // namespace kiln
