// The order in which blocks that stay on their SMs take the tiles of a product.
#pragma once

namespace kiln {

/// Calls `visit(row, column)` for each tile that falls to this cluster of `Blocks`, out of `tall` x `wide`. The tiles
/// go down `Band` rows at a time, so that those being worked on share their operands in L2.
template <unsigned Band, int Blocks, class Visit>
__device__ __forceinline__ void for_each_tile(unsigned tall, unsigned wide, Visit visit) {
  for (unsigned tile = blockIdx.x / Blocks; tile < tall * wide; tile += gridDim.x / Blocks) {
    const unsigned top = tile / (Band * wide) * Band, height = min(Band, tall - top), place = tile - top * wide;
    visit(static_cast<int>(top + place % height), static_cast<int>(place / height));
  }
}

}  // namespace kiln
