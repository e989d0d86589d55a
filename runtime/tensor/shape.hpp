#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.hpp"
#include "tensor/dtype.hpp"

namespace kiln {

using Shape = std::vector<int64_t>;

/// The product of the extents. Fails if it overflows.
int64_t element_count(const Shape& shape);
int64_t byte_count(DType dtype, const Shape& shape);

/// Row-major strides, in elements.
Shape dense_strides(const Shape& shape);

/// The indices of the element at row-major position `flat`.
Shape unravel(int64_t flat, const Shape& shape);

/// "[8, 128, 4]".
std::string to_string(const Shape& shape);

/// The extent of a grid, a block or a cluster.
struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  [[nodiscard]] uint64_t volume() const { return uint64_t{x} * y * z; }

  KILN_FIELDS(x, y, z)
};

/// "(256, 1, 1)".
std::string to_string(const Dim3& dim);

}  // namespace kiln
