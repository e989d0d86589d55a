// A left-looking Cholesky factorisation in one launch, with a block for each square tile of the factor:
//
//     S = A_ij - sum over k < j of L_ik L_jk^T      on tensor cores, as each L_ik and L_jk is finished
//     L_jj L_jj^T = S,  or  L_ij = S L_jj^-T        in registers
//
// Blocks take tiles column by column, so a block only ever waits for one that has started before it. The later columns'
// sums run while the earlier ones are factored, and no partial sum goes through memory. Rows below the square are
// carried along, as in factor.cuh.
#pragma once

#include <kiln/double_product.cuh>
#include <kiln/factor.cuh>
#include <kiln/split_product.cuh>
#include <kiln/substitute.cuh>

namespace kiln {

template <class T>
struct FactorTileOf {
  using type = SplitTile<F16>;
};

template <>
struct FactorTileOf<double> {
  using type = DoubleTile;
};

/// The memory that the blocks share.
template <class T>
struct TileWorkspace {
  int* counters;  ///< zero at first: the tiles that have been taken, and then the finished ones of each row of tiles
  T* operands;    ///< [batch][row_tiles][column_tiles][side][side]: L below the diagonal, as the tensor cores take it
  T* diagonals;   ///< [batch][column_tiles][side][side]: each L_jj, with reciprocals on its diagonal
};

/// One block's work. All of its threads make it, and return if `load_operands` says so. The rest call `set_diagonal`.
template <class T>
class TileFactor {
 public:
  using Tile = typename FactorTileOf<T>::type;
  using Group = FirstThreads<Tile::threads>;
  static constexpr int side = Tile::side;
  static constexpr int threads = Tile::threads;
  static constexpr int panels = side / panel_width;
  /// Padded, so that neither the tensor cores' layout nor RegisterMatrix's has bank conflicts.
  using Staging = T[side][side + 8];

  int entry;
  int row;  ///< counting tiles
  int column = 0;

  __device__ __forceinline__ TileFactor(TileWorkspace<T> workspace, int batch, int row_tiles, int column_tiles)
      : workspace_(workspace), row_tiles_(row_tiles), column_tiles_(column_tiles) {
    __shared__ int taken;
    if (threadIdx.x == 0) taken = atomicAdd(workspace.counters, 1);
    if (threadIdx.x == threads) Operands::shared().init(threads / warp_size), Group::init();
    __syncthreads();
    entry = taken % batch;
    row = taken / batch;
    while (row >= row_tiles) row -= row_tiles - ++column;
  }

  /// `diagonal(i)` is A_ii, or a bound on it, for any row of the tiles. Its root bounds that row of L, which is how
  /// the row is scaled into f16.
  template <class Diagonal>
  __device__ __forceinline__ void set_diagonal(Diagonal diagonal) {
    if constexpr (Tile::needs_scaling) {
      const float bound = diagonal((threadIdx.x < side ? row : column) * side + threadIdx.x % side);
      const int exponent = static_cast<int>(__float_as_uint(bound) >> 23 & 0xff) - 127;
      scales()[threadIdx.x] = __int_as_float((127 + 14 - (exponent >> 1)) << 23);
    }
  }

  /// Does all the work of the block's last warp, and tells whether this thread is in it.
  __device__ __forceinline__ bool load_operands() const {
    if (threadIdx.x != threads) return threadIdx.x > threads;
    for (int k = 0, ready = 0; k < column; ++k) {
      if (ready <= k) {
        ready = min(wait_for(row, k + 1), wait_for(column, k + 1));
        order_before_copies();
      }
      for (int step = k * steps_in_tile; step < (k + 1) * steps_in_tile; ++step) {
        Operands::shared().produce(step, slices_of(row), slices_of(column));
      }
    }
    return true;
  }

  /// Takes A_ij, and leaves S in `staging`.
  __device__ __forceinline__ void subtract_earlier_columns(Tile& tile) const {
    if (column > 0) {
      if constexpr (Tile::needs_scaling) {
        Group::sync();
        tile.for_each([](T& element, int i, int j) { element = element * scales()[i] * scales()[side + j]; });
      }
      subtract_products(tile);
      if constexpr (Tile::needs_scaling) {
        tile.for_each(
            [](T& element, int i, int j) { element = element * inverse(scales()[i]) * inverse(scales()[side + j]); });
      }
      Group::sync();
    }
    tile.for_each([](T element, int i, int j) { staging()[i][j] = element; });
    Group::sync();
  }

  /// For a tile on the diagonal: `kiln::factor` on S. The sink must fill `diagonal_tile`.
  template <class Sink>
  __device__ __forceinline__ int factor(int order, Sink& sink) const {
    Matrix<true> matrix;
    matrix.for_each([](T& element, int i, int j) { element = staging()[i][j]; });
    return kiln::factor(matrix, order, sink);
  }

  /// For a tile below it: turns the first `order` columns of S into L_ij. `ready()` is called once L_jj is finished.
  template <class Ready>
  __device__ __forceinline__ void solve(int order, Ready ready) const {
    Matrix<false> matrix;
    matrix.for_each([](T& element, int i, int j) { element = staging()[i][j]; });
    if (threadIdx.x == 0) wait_for(column, column + 1);
    Group::sync();
    ready();
    substitute(matrix, diagonal_tile(), side, order,
               [](int first, const PanelRow<T>& values) { staged_panel(threadIdx.x, first) = values; });
    Group::sync();
    if (column + 1 < column_tiles_) store_operand();
  }

  /// Lets the blocks that wait for this tile go on. They see all that this block has written so far.
  __device__ __forceinline__ void finish() const {
    Group::sync();
    if (threadIdx.x == 0) store_release(finished(row), column + 1);
  }

  [[nodiscard]] __device__ __forceinline__ T* diagonal_tile() const {
    return workspace_.diagonals + (static_cast<long long>(entry) * column_tiles_ + column) * side * side;
  }

  /// It takes the place of the operands.
  __device__ __forceinline__ static Staging& staging() { return reinterpret_cast<Staging&>(Operands::shared().stages); }

  __device__ __forceinline__ static PanelRow<T>& staged_panel(int i, int first) {
    return reinterpret_cast<PanelRow<T>&>(staging()[i][first]);
  }

 private:
  using Operands = typename Tile::Operands;
  using Slice = typename Tile::Slice;
  template <bool Lower>
  using Matrix = RegisterMatrix<T, side, side, threads, 32 / sizeof(T), Lower, Group>;
  static constexpr int steps_in_tile = panels / Operands::slices;
  static_assert(sizeof(Slice) == side * sizeof(PanelRow<T>) && threads == 2 * side,
                "a slice is a panel, and a row has two threads");

  /// Powers of two: those of the tile's rows, and then those of its columns.
  __device__ __forceinline__ static float* scales() {
    __shared__ alignas(16) float values[2 * side];
    return values;
  }

  __device__ __forceinline__ static float inverse(float scale) {
    return __int_as_float((254 << 23) - __float_as_int(scale));
  }

  /// The diagonal's rounding errors would grow with the number of steps, so it is moved aside every so often.
  __device__ __forceinline__ void subtract_products(Tile& tile) const {
    constexpr int stretch = 4 * steps_in_tile;
    __shared__ T diagonal[side];
    const int steps = column * steps_in_tile;
    const bool moves_diagonal = row == column && steps > stretch;
    for (int first = 0; first < steps; first += stretch) {
      if (moves_diagonal) {
        tile.for_each([&](T& element, int i, int j) {
          if (i == j) diagonal[i] = first > 0 ? diagonal[i] + element : element, element = 0;
        });
      }
      tile.template accumulate<-1>(first, min(first + stretch, steps));
    }
    if (moves_diagonal) tile.for_each([&](T& element, int i, int j) { element += i == j ? diagonal[i] : 0; });
  }

  __device__ __forceinline__ void store_operand() const {
    const int i = threadIdx.x % side;
#pragma unroll
    for (int half = 0; half < panels; half += 2) {
      const int panel = half + threadIdx.x / side;
      PanelRow<T> values = staged_panel(i, panel * panel_width);
      if constexpr (Tile::needs_scaling) {
        for (T& value : values.element) value *= scales()[i];
      }
      slices_of(row)[column * panels + panel].put(i, values);
    }
  }

  [[nodiscard]] __device__ __forceinline__ int* finished(int tile_row) const {
    return workspace_.counters + 1 + entry * row_tiles_ + tile_row;
  }

  [[nodiscard]] __device__ __forceinline__ Slice* slices_of(int tile_row) const {
    return reinterpret_cast<Slice*>(workspace_.operands) +
           (static_cast<long long>(entry) * row_tiles_ + tile_row) * column_tiles_ * panels;
  }

  /// Gives how many tiles of a row are finished, once that is at least `count`.
  __device__ __forceinline__ int wait_for(int tile_row, int count) const {
    int seen = 0;
    while ((seen = load_acquire(finished(tile_row))) < count) __nanosleep(20);
    return seen;
  }

  TileWorkspace<T> workspace_;
  int row_tiles_;
  int column_tiles_;
};

}  // namespace kiln
