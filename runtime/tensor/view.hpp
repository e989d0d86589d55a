#pragma once

#include "tensor/shape.hpp"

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

}  // namespace kiln
