#pragma once

#include "spec/expression.hpp"
#include "tensor/view.hpp"

namespace kiln {

View whole_view(size_t tensor, const Scope& scope);

/// Whether the term is a tensor or a slice of one.
bool is_view(const Term& term, const Scope& scope);

/// Indexes and slices as NumPy does: negative numbers count from the end, and ranges are clamped.
View evaluate_view(const Term& term, const Scope& scope);

}  // namespace kiln
