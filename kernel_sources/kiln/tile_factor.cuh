// A left-looking Cholesky factorisation in one launch, with a block for each 128 x 128 tile of the factor:
//
//     S = A_ij - sum over k < j of L_ik L_jk^T      on tensor cores, as each L_ik and L_jk is finished
//     L_jj L_jj^T = S,  or  L_ij = S L_jj^-T        in registers
//
// Blocks take tiles column by column, so a block only ever waits for one that has started before it. The later columns'
// sums run while the earlier ones are factored, and no partial sum goes through memory. Rows below the square are
// carried along, as in factor.cuh.
#pragma once

#include <kiln/factor.cuh>
#include <kiln/split_product.cuh>
#include <kiln/substitute.cuh>

namespace kiln {

constexpr int slices_in_tile = tile_side / F16::columns;

/// The memory that the blocks share.
struct TileWorkspace {
  int* counters;      ///< zero at first: the tiles that have been taken, and then the finished ones of each row of tiles
  SplitSlice* parts;  ///< [batch][row_tiles][column_tiles][slices_in_tile]: L below the diagonal
  float* diagonals;   ///< [batch][column_tiles][tile_side][tile_side]: each L_jj, with reciprocals on its diagonal
};

/// One block's work. All of its threads make it, call `set_diagonal`, and return if `load_operands` says so.
class TileFactor {
 public:
  static constexpr int threads = SplitTile::threads;
  using Group = FirstThreads<threads>;
  /// Padded, so that neither the tensor cores' layout nor RegisterMatrix's has bank conflicts.
  using Staging = float[tile_side][tile_side + 8];

  int entry;
  int row;  ///< counting tiles
  int column = 0;

  __device__ __forceinline__ TileFactor(TileWorkspace workspace, int batch, int row_tiles, int column_tiles)
      : workspace_(workspace), row_tiles_(row_tiles), column_tiles_(column_tiles) {
    __shared__ int taken;
    if (threadIdx.x == 0) taken = atomicAdd(workspace.counters, 1);
    if (threadIdx.x == threads) SplitTile::operands().init(threads / warp_size), Group::init();
    __syncthreads();
    entry = taken % batch;
    row = taken / batch;
    while (row >= row_tiles) row -= row_tiles - ++column;
  }

  /// `diagonal(i)` is A_ii, or a bound on it, for any row of the tiles. Its root bounds that row of L, which is how
  /// the row is scaled into f16.
  template <class Diagonal>
  __device__ __forceinline__ void set_diagonal(Diagonal diagonal) {
    if (threadIdx.x < threads) {
      const float bound = diagonal((threadIdx.x < tile_side ? row : column) * tile_side + threadIdx.x % tile_side);
      const int exponent = static_cast<int>(__float_as_uint(bound) >> 23 & 0xff) - 127;
      scales()[threadIdx.x] = __int_as_float((127 + 14 - (exponent >> 1)) << 23);
    }
    __syncthreads();
  }

  /// Does all the work of the block's last warp, and tells whether this thread is in it.
  __device__ __forceinline__ bool load_operands() const {
    constexpr int steps_in_tile = slices_in_tile / SplitStage::slices;
    if (threadIdx.x != threads) return threadIdx.x > threads;
    for (int k = 0, ready = 0; k < column; ++k) {
      if (ready <= k) {
        ready = min(wait_for(row, k + 1), wait_for(column, k + 1));
        order_before_copies();
      }
      for (int step = k * steps_in_tile; step < (k + 1) * steps_in_tile; ++step) {
        SplitTile::operands().produce(step, parts_of(row) + step * SplitStage::slices, parts_of(column) + step * SplitStage::slices);
      }
    }
    return true;
  }

  /// Takes A_ij, and leaves S in `staging`.
  __device__ __forceinline__ void subtract_earlier_columns(SplitTile& tile) const {
    if (column > 0) {
      tile.for_each([](float& element, int i, int j) { element = element * scales()[i] * scales()[tile_side + j]; });
      tile.accumulate<F16, -1>(column * slices_in_tile / SplitStage::slices);
      tile.for_each([](float& element, int i, int j) { element = element * inverse(scales()[i]) * inverse(scales()[tile_side + j]); });
      Group::sync();
    }
    tile.for_each_pair([](const Vector<float, 2>& pair, int i, int j) { reinterpret_cast<Vector<float, 2>&>(staging()[i][j]) = pair; });
    Group::sync();
  }

  /// For a tile on the diagonal: `kiln::factor` on S. The sink must fill `diagonal_tile`.
  template <class Sink>
  __device__ __forceinline__ int factor(int order, Sink& sink) const {
    RegisterMatrix<float, tile_side, tile_side, threads, panel_width, true, Group> matrix;
    matrix.for_each([](float& element, int i, int j) { element = staging()[i][j]; });
    return kiln::factor(matrix, order, sink);
  }

  /// For a tile below it: `kiln::substitute` on S. `ready()` is called once L_jj is finished.
  template <class Ready, class Take>
  __device__ __forceinline__ void solve(int order, Ready ready, Take take) const {
    RegisterMatrix<float, tile_side, tile_side, threads, panel_width, false, Group> matrix;
    matrix.for_each([](float& element, int i, int j) { element = staging()[i][j]; });
    if (threadIdx.x == 0) wait_for(column, column + 1);
    Group::sync();
    ready();
    const float scale = scales()[threadIdx.x];
    SplitSlice* slices = parts_of(row) + column * slices_in_tile;
    substitute(matrix, diagonal_tile(), tile_side, order, [&](int first, PanelRow<float> values) {
      take(first, values);
#pragma unroll
      for (float& value : values.element) value *= scale;
      if (column + 1 < column_tiles_) slices[first / F16::columns].put<F16>(threadIdx.x, values);
    });
  }

  /// Lets the blocks that wait for this tile go on. They see all that this block has written so far.
  __device__ __forceinline__ void finish() const {
    Group::sync();
    if (threadIdx.x != 0) return;
    __threadfence();
    atomicExch(finished(row), column + 1);
  }

  [[nodiscard]] __device__ __forceinline__ float* diagonal_tile() const {
    return workspace_.diagonals + (static_cast<long long>(entry) * column_tiles_ + column) * tile_side * tile_side;
  }

  /// It takes the place of the operands. Once `factor` or `solve` has begun, it is free for other uses.
  __device__ __forceinline__ static Staging& staging() { return reinterpret_cast<Staging&>(SplitTile::operands().stages); }

 private:
  /// Powers of two: those of the tile's rows, and then those of its columns.
  __device__ __forceinline__ static float* scales() {
    __shared__ alignas(16) float values[2 * tile_side];
    return values;
  }

  __device__ __forceinline__ static float inverse(float scale) { return __int_as_float((254 << 23) - __float_as_int(scale)); }

  [[nodiscard]] __device__ __forceinline__ int* finished(int tile_row) const { return workspace_.counters + 1 + entry * row_tiles_ + tile_row; }

  [[nodiscard]] __device__ __forceinline__ SplitSlice* parts_of(int tile_row) const {
    return workspace_.parts + (static_cast<long long>(entry) * row_tiles_ + tile_row) * column_tiles_ * slices_in_tile;
  }

  /// Gives how many tiles of a row are finished, once that is at least `count`.
  __device__ __forceinline__ int wait_for(int tile_row, int count) const {
    int seen = 0;
    while ((seen = load_acquire(finished(tile_row))) < count) __nanosleep(20);
    return seen;
  }

  __device__ __forceinline__ static int load_acquire(int* counter) {
#ifdef __KILN_HOST__
    return atomicAdd(counter, 0);
#else
    int value;
    asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    return value;
#endif
  }

  TileWorkspace workspace_;
  int row_tiles_;
  int column_tiles_;
};

}  // namespace kiln
