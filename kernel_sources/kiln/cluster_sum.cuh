// Adds up a tile of a product whose depth was split among the blocks of a cluster. It needs sm_90.
#pragma once

#include <kiln/cluster.cuh>
#include <kiln/mma.cuh>

namespace kiln {

/// Leaves the whole sum of each fragment f in the block of rank f % `Owners`, added in a fixed order. The first
/// `Threads` threads of each block call it, and the rest must return. An earlier cluster barrier must have shown that
/// every block has started.
///
/// `room` is shared memory for (Blocks - 1) / Owners tiles, at the same place in each block.
template <int Blocks, int Owners, int Threads, int Fragments>
__device__ __forceinline__ void add_across_cluster(Strip<float, Fragments>& sums, int rank, void* room) {
  static_assert(Fragments % Owners == 0);
  auto& received = *static_cast<Fragment<float>(*)[Fragments / Owners][Blocks - 1][Threads]>(room);
  sums.for_first(Fragments, [&](const Fragment<float>& own, int f) {
    const int owner = f % Owners;
    if (rank != owner) in_block(received[f / Owners][rank - (rank > owner)][threadIdx.x], owner) = own;
  });
  cluster_arrive();
  cluster_wait();
  sums.for_first(Fragments, [&](Fragment<float>& own, int f) {
    if (rank != f % Owners) return;
#pragma unroll
    for (int sender = 0; sender < Blocks - 1; ++sender) {
      const Fragment<float> part = received[f / Owners][sender][threadIdx.x];
      own.for_each_own([&](float& sum, int i, int j) { sum += part(i, j); });
    }
  });
}

}  // namespace kiln
