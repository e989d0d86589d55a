// The host device's own form of a CUtensorMap, and the boxes that it describes.
#pragma once

#include "device/host/ptx/machine.hpp"

namespace kiln::ptx {

/// Fills the 128 bytes of a map.
void encode_tensor_map(const TensorMap& map, Address address, std::span<std::byte> bytes);

/// Where a swizzle of this many bytes, or 0, puts an address in shared memory.
constexpr Address swizzled(Address address, uint32_t span) {
  return span == 0 ? address : address ^ (address >> 3 & (span - 16));
}

/// A box of a tensor, and its image in shared memory.
struct Box {
  Address map = 0;
  std::vector<int32_t> corner;
  Address shared = 0;
};

/// What loads a box, or stores it. Elements outside the tensor are filled in by a load, and left out by a store.
std::vector<Transfer> box_transfers(Warp& warp, uint32_t lane, const Box& box, bool loads);

DType element_dtype(Warp& warp, uint32_t lane, Address map);

}  // namespace kiln::ptx
