#pragma once

#include "spec/expression.hpp"

namespace kiln {

/// Part of a tensor. The offset and strides count elements.
struct View {
  size_t tensor = 0;  ///< its index in the scope or plan
  DType dtype = DType::f32;
  int64_t offset = 0;
  Shape shape;
  Shape strides;

  [[nodiscard]] int64_t byte_offset() const { return offset * size_of(dtype); }
  [[nodiscard]] bool is_dense() const;
};

View whole_view(size_t tensor, const Scope& scope);

/// Whether the term is a tensor or a slice of one.
bool is_view(const Term& term, const Scope& scope);

/// Indexes and slices as NumPy does: negative numbers count from the end, and ranges are clamped.
View evaluate_view(const Term& term, const Scope& scope);

}  // namespace kiln
