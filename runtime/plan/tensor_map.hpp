#pragma once

#include "tensor/view.hpp"

namespace kiln {

inline constexpr size_t tensor_map_bytes = 128;

/// How the tensor memory accelerator (TMA) copies boxes of a tensor. The axes are in the driver's order, which is that
/// of a kernel's coordinates: the contiguous one first.
struct TensorMap {
  DType dtype = DType::f32;
  Shape extents;
  Shape strides;  ///< in elements, for every axis
  Shape box;
  Shape element_strides;  ///< all 1 if empty
  int64_t swizzle = 0;    ///< in bytes, as are the next two
  int64_t interleave = 0;
  int64_t l2_promotion = 0;
  bool nan_fill = false;  ///< elements beyond the tensor are read as NaN, and not as zero
};

/// Completes a map whose `box` and `element_strides` follow the view's own axes.
TensorMap map_of(const View& view, TensorMap map);

/// Fails, naming the rule, on a map that the driver would refuse. It starts `offset` bytes into a tensor.
void check_tensor_map(const TensorMap& map, int64_t offset);

}  // namespace kiln
