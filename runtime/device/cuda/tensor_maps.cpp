#include "device/cuda/tensor_maps.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace kiln {
namespace {

/// A copy needs only an element's size. The type matters to reductions, and to filling with NaN.
CUtensorMapDataType tensor_map_type(DType dtype) {
  switch (dtype) {
    case DType::f16: return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case DType::bf16: return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case DType::f32: return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case DType::f64: return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    case DType::i32: return CU_TENSOR_MAP_DATA_TYPE_INT32;
    case DType::u32: return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    case DType::i64: return CU_TENSOR_MAP_DATA_TYPE_INT64;
    case DType::u64: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    default: return size_of(dtype) == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
  }
}

/// The driver numbers each set of sizes from 1, doubling from the least, and has 0 for none.
template <class Enum>
Enum numbered_size(int64_t bytes, int64_t least) {
  return static_cast<Enum>(std::bit_width(static_cast<uint64_t>(bytes / least)));
}

}  // namespace

void encode_tiled(const Driver& driver, const TensorMap& map, uint64_t address,
                  std::span<std::byte, tensor_map_bytes> to) {
  constexpr size_t most_axes = 5;
  std::array<cuuint64_t, most_axes> extents{};
  std::array<cuuint64_t, most_axes> byte_strides{};
  std::array<cuuint32_t, most_axes> box{};
  std::array<cuuint32_t, most_axes> element_strides{};
  for (size_t axis = 0; axis < map.extents.size(); ++axis) {
    extents.at(axis) = map.extents[axis];
    byte_strides.at(axis) = map.strides[axis] * size_of(map.dtype);
    box.at(axis) = map.box[axis];
    element_strides.at(axis) = map.element_strides[axis];
  }
  CUtensorMap encoded{};
  static_assert(sizeof encoded == tensor_map_bytes);
  // Few programs need it, so it is not among those that the driver must have from the start.
  driver.check(
      driver.library.function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled")(
          &encoded, tensor_map_type(map.dtype), map.extents.size(), std::bit_cast<void*>(address), extents.data(),
          &byte_strides[1], box.data(), element_strides.data(),
          numbered_size<CUtensorMapInterleave>(map.interleave, 16), numbered_size<CUtensorMapSwizzle>(map.swizzle, 32),
          numbered_size<CUtensorMapL2promotion>(map.l2_promotion, 64),
          map.nan_fill ? CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
      "encoding a tensor map");
  std::memcpy(to.data(), &encoded, sizeof encoded);
}

}  // namespace kiln
