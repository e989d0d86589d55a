// C = A B on Hopper's tensor cores, at the accuracy of float. The parts are in TF32, which needs no scaling: nothing
// bounds how far the elements of one row may differ.
#include <kiln/cluster_sum.cuh>
#include <kiln/math.cuh>
#include <kiln/split_product.cuh>
#include <kiln/tile_order.cuh>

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

/// A block takes one tile of C after another, and loads for the next while it stores. Or a cluster takes one tile, and
/// its `Splits` blocks each take a part of the depth.
template <int Group, int Splits>
__global__ void __launch_bounds__(Tile::block_threads, 1)
    multiply_parts(const float* __restrict__ parts, float* __restrict__ c, int m, int n, int k) {
  const int steps = kiln::ceil_div(k, step_depth), down = kiln::ceil_div(m, tile_side),
            across = kiln::ceil_div(n, tile_side);
  const int rank = blockIdx.x % Splits;
  const int first_step = steps * rank / Splits, own_steps = steps * (rank + 1) / Splits - first_step;
  int done = 0;  // steps of the pipeline

  auto& operands = Tile::Operands::shared();
  if (threadIdx.x == 0) operands.init(Tile::releases);
  Splits > 1 ? kiln::cluster_sync_relaxed() : __syncthreads();
  if (threadIdx.x > Tile::threads) return;
  if (threadIdx.x == Tile::threads) {
    const auto slices_of = [&](long long tile, int step) {
      return reinterpret_cast<const Tile::Slice*>(parts) + (tile * steps + first_step + step) * step_slices;
    };
    cudaGridDependencySynchronize();
    kiln::for_each_tile<Group, Splits>(down, across, [&](int row, int column) {
      for (int step = 0; step < own_steps; ++step)
        operands.produce(done + step, slices_of(down + column, step), slices_of(row, step));
      done += own_steps;
    });
    return;
  }

  kiln::for_each_tile<Group, Splits>(down, across, [&](int row, int column) {
    // Held transposed, a warp's store has eight neighbours in each row of C, which is a whole sector.
    Tile transposed;
    transposed.accumulate<1>(done, done + own_steps);
    done += own_steps;
    float* corner = c + static_cast<long long>(row) * tile_side * n + column * tile_side;
    const auto store = [&](float sum, int j, long long i) {
      if (i < m - row * tile_side && j < n - column * tile_side) corner[i * n + j] = sum;
    };
    kiln::for_each_cluster_sum<Splits, Tile::threads>(transposed, rank, &operands + 1, store);
  });
}
