// A Binary as the payload of a cache entry: "KILNBIN" and the version, 2, and then its named fields. Version 1 is its
// positional fields, which start with a length that those eight bytes are far too large to be.
#pragma once

#include "compile/compiler.hpp"

namespace kiln {

std::string to_payload(const Binary& binary);
Binary from_payload(std::string_view payload);

}  // namespace kiln
