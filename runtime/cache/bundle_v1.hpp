#pragma once

#include "cache/bundle.hpp"

namespace kiln {

/// Reads what follows the header of a version 1 bundle.
Bundle unpack_bundle_v1(std::string_view payload);

}  // namespace kiln
