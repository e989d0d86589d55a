// Inputs whose elements are not drawn one by one: permutations, the parts of a CSR matrix, and literal tables.
#pragma once

#include "verify/generate.hpp"

namespace kiln {

/// `earlier` has the inputs that are declared before this one, and those from files. A pattern makes the rows of CSR
/// offsets very uneven, and alters nothing else.
Array generate_structured(const Tensor& tensor, const InitSpec& init, const Scope& scope, uint64_t seed,
                          const Variation& variation, const Arrays& earlier);

}  // namespace kiln
