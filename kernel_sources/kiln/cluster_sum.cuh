// Adds up a tile of a product whose depth was split among the blocks of a cluster. It needs sm_90.
#pragma once

#include <kiln/cluster.cuh>
#include <kiln/math.cuh>
#include <kiln/mma.cuh>

namespace kiln {

/// Calls `visit(sum, row, column)` for the elements of each fragment f, in the block of rank f % `Blocks`. The blocks'
/// parts are added in a fixed order. The first `Threads` threads of each block call it, and the rest must return. An
/// earlier cluster barrier must have shown that every block has started.
///
/// `room` is shared memory for `Blocks` - 1 copies of a block's fragments, at the same place in each block.
template <int Blocks, int Threads, int Fragments, class Visit>
__device__ __forceinline__ void for_each_cluster_sum(Strip<float, Fragments>& sums, int rank, void* room, Visit visit) {
  const auto received = [&](int f, int sender) -> Fragment<float>& {
    return static_cast<Fragment<float>*>(room)[(f / Blocks * (Blocks - 1) + sender) * Threads + threadIdx.x];
  };
  if constexpr (Blocks > 1) {
    sums.for_first(Fragments, [&](const Fragment<float>& own, int f) {
      if (const int owner = f % Blocks; rank != owner) in_block(received(f, rank - (rank > owner)), owner) = own;
    });
    cluster_arrive();
    cluster_wait();
  }
  sums.for_first(Fragments, [&](Fragment<float>& own, int f) {
    if (rank != f % Blocks) return;
#pragma unroll
    for (int sender = 0; sender < Blocks - 1; ++sender) {
      const Fragment<float> part = received(f, sender);
      own.for_each_own([&](float& sum, int i, int j) { sum += part(i, j); });
    }
    own.for_each_own([&](float sum, int i, int j) { visit(sum, sums.own_row(i), f * fragment_side + own.column(j)); });
  });
}

/// The same for the first `rows` rows of a tile, of which `own(row, column)` gives this block's part. Row r is visited
/// in the block of rank r % `Blocks`. All of a block's `Threads` call it. Unless the block is alone, each must have
/// called `cluster_arrive` once, and not yet waited: a block must have started before another writes to it.
template <int Blocks, int Threads, int Rows, int Columns, class Own, class Visit>
__device__ __forceinline__ void for_each_cluster_sum(Own own, int rows, int rank, Visit visit) {
  constexpr int across = Columns < Threads ? Columns : Threads;
  static_assert(Threads % across == 0 && Columns % across == 0);
  const auto for_each_element = [](int count, auto body) {
    for (int row = threadIdx.x / across; row < count; row += Threads / across) {
      for (int first = 0; first < Columns; first += across) body(row, first + threadIdx.x % across);
    }
  };
  if constexpr (Blocks == 1) {
    for_each_element(rows, [&](int row, int column) { visit(own(row, column), row, column); });
  } else {
    __shared__ float received[Blocks][ceil_div(Rows, Blocks)][Columns];
    cluster_wait();
    for_each_element(rows, [&](int row, int column) {
      in_block(received[rank][row / Blocks][column], row % Blocks) = own(row, column);
    });
    cluster_arrive();
    cluster_wait();
    for_each_element(ceil_div(rows - rank, Blocks), [&](int turn, int column) {
      float sum = 0;
      for (const auto& part : received) sum += part[turn][column];
      visit(sum, turn * Blocks + rank, column);
    });
  }
}

}  // namespace kiln
