#pragma once

#include "cache/bundle.hpp"

namespace kiln {

/// Reads what follows the header of a version 1 bundle.
Bundle unpack_bundle_v1(std::string_view payload);

/// Gives names to the fields of a Binary, as version 1 of the bundle and of the cache entry held it.
std::string binary_from_v1(std::string_view packed);

}  // namespace kiln
