#include "tensor/view.hpp"

namespace kiln {

bool View::is_dense() const {
  const Shape dense = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

}  // namespace kiln
