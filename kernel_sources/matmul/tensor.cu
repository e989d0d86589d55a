// C = A B on Hopper's tensor cores, at the accuracy of float. The parts are in TF32, which needs no scaling: nothing
// bounds how far the elements of one row may differ.
#include <kiln/cluster_sum.cuh>
#include <kiln/math.cuh>
#include <kiln/split_product.cuh>

using Tile = kiln::SplitTile<kiln::Tf32>;
constexpr int tile_side = Tile::side;
constexpr int step_slices = Tile::Operands::slices;
constexpr int step_depth = step_slices * kiln::Tf32::columns;

/// Splits the rows of A and then the columns of B, padded with zeros to whole tiles. A block does one step of one tile.
__global__ void __launch_bounds__(tile_side* step_slices)
    split_operands(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ parts, int m, int n,
                   int k) {
  cudaTriggerProgrammaticLaunchCompletion();
  const int steps = kiln::ceil_div(k, step_depth), a_tiles = kiln::ceil_div(m, tile_side);
  const int tile = blockIdx.x / steps;
  const bool is_a = tile < a_tiles;
  // A warp reads whole sectors of either operand, and writes whole lines.
  const int row = threadIdx.x / kiln::warp_size * 8 + threadIdx.x % 8, slice = threadIdx.x / 8 % step_slices;
  const long long across = (is_a ? tile : tile - a_tiles) * tile_side + row;
  const long long first = blockIdx.x % steps * step_depth + slice * kiln::Tf32::columns;
  kiln::Vector<float, kiln::Tf32::columns> values{};
#pragma unroll
  for (int i = 0; i < values.size; ++i) {
    if (first + i < k && across < (is_a ? m : n))
      values[i] = *(is_a ? a + across * k + first + i : b + (first + i) * n + across);
  }
  reinterpret_cast<Tile::Slice*>(parts)[static_cast<long long>(blockIdx.x) * step_slices + slice].put(row, values);
}

/// A cluster for each tile of C, whose `Splits` blocks each take a part of the depth. They go down `Group` rows of
/// tiles at a time, so that neighbours share operands in L2.
template <int Group, int Splits>
__global__ void __launch_bounds__(Tile::block_threads, 1)
    multiply_parts(const float* __restrict__ parts, float* __restrict__ c, int m, int n, int k) {
  const int steps = kiln::ceil_div(k, step_depth), down = kiln::ceil_div(m, tile_side),
            across = kiln::ceil_div(n, tile_side);
  const int cluster = blockIdx.x / Splits, rank = blockIdx.x % Splits;
  const int first_step = steps * rank / Splits, own_steps = steps * (rank + 1) / Splits - first_step;
  const int top = cluster / (Group * across) * Group, place = cluster % (Group * across);
  const int height = min(Group, down - top);
  const int tile_row = top + place % height, tile_column = place / height;

  auto& operands = Tile::Operands::shared();
  if (threadIdx.x == 0) operands.init(Tile::releases);
  Splits > 1 ? kiln::cluster_sync_relaxed() : __syncthreads();
  if (threadIdx.x >= Tile::threads) {
    const auto slices_of = [&](long long tile) {
      return reinterpret_cast<const Tile::Slice*>(parts) + (tile * steps + first_step) * step_slices;
    };
    if (threadIdx.x > Tile::threads) return;
    cudaGridDependencySynchronize();
    for (int step = 0; step < own_steps; ++step)
      operands.produce(step, slices_of(tile_row), slices_of(down + tile_column));
    return;
  }

  Tile tile;
  tile.accumulate<1>(0, own_steps);
  if constexpr (Splits > 1) kiln::add_across_cluster<Splits, Splits, Tile::threads>(tile, rank, &operands + 1);
  float* corner = c + static_cast<long long>(tile_row) * tile_side * n + tile_column * tile_side;
  tile.for_each([&](float element, long long i, int j) {
    if (j / kiln::fragment_side % Splits != rank) return;
    if (i < m - tile_row * tile_side && j < n - tile_column * tile_side) corner[i * n + j] = element;
  });
}
