#include "tensor/shape.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

int64_t product(int64_t unit, const Shape& shape) {
  // Zero extents are set aside so that no stride of an accepted shape overflows either.
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(unit, std::max<int64_t>(extent, 1), &unit)) {
      reject({}, "a tensor of shape {} is too large to count in 64 bits", to_string(shape));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : unit;
}

}  // namespace

int64_t element_count(const Shape& shape) { return product(1, shape); }

int64_t byte_count(DType dtype, const Shape& shape) { return product(size_of(dtype), shape); }

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  return strides;
}

Shape unravel(int64_t flat, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) index[axis] = flat % shape[axis];
  return index;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> extents;
  for (const int64_t extent : shape) extents.push_back(std::to_string(extent));
  return kiln::format("[{}]", join(extents));
}

std::string to_string(const Dim3& dim) { return kiln::format("({}, {}, {})", dim.x, dim.y, dim.z); }

}  // namespace kiln
