#pragma once

#include "compile/compiler.hpp"

namespace kiln {

/// One kernel's figures, from the log of `ptxas -v` and from the PTX.
Resources read_resources(const std::string& entry, std::string_view log, std::string_view ptx);

}  // namespace kiln
