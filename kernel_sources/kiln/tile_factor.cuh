// A left-looking Cholesky factorisation in one launch, with a block for each square tile of the factor:
//
//     S = A_ij - sum over k < j of L_ik L_jk^T      as each L_ik and L_jk is finished
//     L_jj L_jj^T = S,  or  L_ij = S L_jj^-T        by strip_factor.cuh, where S already is
//
// Blocks take tiles column by column, so a block only ever waits for one that has started before it. The later columns'
// sums run while the earlier ones are factored, and no partial sum goes through memory. Rows of tiles below the square
// come out solved. A must be scaled by `row_scale`.
#pragma once

#include <kiln/double_product.cuh>
#include <kiln/split_product.cuh>
#include <kiln/strip_factor.cuh>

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
  T* diagonals;   ///< [batch][column_tiles][side][side]: room for the factor of each L_jj
};

/// One block's work. All of its threads make it, and return if `load_operands` says so. `Factor` is StripFactor, or
/// adds to it what else a tile on the diagonal passes to those below.
template <class T, template <class, int> class Factor = StripFactor>
class TileFactor {
 public:
  using Tile = typename FactorTileOf<T>::type;
  using Group = FirstThreads<Tile::threads>;
  static constexpr int side = Tile::side;
  static constexpr int threads = Tile::threads;
  static constexpr int fragments = side / fragment_side;

  int entry;
  int row;  ///< counting tiles
  int column = 0;

  __device__ __forceinline__ TileFactor(TileWorkspace<T> workspace, int batch, int row_tiles, int column_tiles)
      : workspace_(workspace), row_tiles_(row_tiles), column_tiles_(column_tiles) {
    __shared__ int taken;
    if (threadIdx.x == 0) taken = atomicAdd(workspace.counters, 1);
    if (threadIdx.x == threads) factor_loaded().init(1), Operands::shared().init(Tile::releases);
    __syncthreads();
    const int place = uniform(taken);
    entry = place % batch;
    row = place / batch;
    while (row >= row_tiles) row -= row_tiles - ++column;
  }

  /// Does all the work of the block's last warp, and tells whether this thread is in it.
  __device__ __forceinline__ bool load_operands() const {
    if (warp_index() < threads / warp_size) return false;
    if (threadIdx.x > threads) return true;
    for (int k = 0, ready = 0; k < column; ++k) {
      if (ready <= k) ready = min(wait_for(row, k + 1), wait_for(column, k + 1));
      for (int step = k * steps_in_tile; step < (k + 1) * steps_in_tile; ++step) {
        const int first = step * Operands::slices;
        Operands::shared().produce(step, slices_of(row) + first, slices_of(column) + first);
      }
    }
    if (row == column) return true;
    wait_for(column, column + 1);
    factor_loaded().copy(&factor(), stored_factor(), sizeof(factor()));
    factor_loaded().arrive_after_copies(sizeof(factor()));
    return true;
  }

  /// Turns A_ij into S. The diagonal's rounding errors would grow with the number of steps, so it is moved aside every
  /// so often.
  __device__ __forceinline__ void subtract_earlier_columns(Tile& tile) const {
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

  /// Turns the first `order` columns of S into L, as StripFactor::eliminate does. It gives a bad pivot's number in the
  /// tile.
  template <class OnDiagonal, class OnBelow>
  __device__ __forceinline__ int eliminate(Tile& tile, int order, OnDiagonal on_diagonal, OnBelow on_below) const {
    const bool is_diagonal = row == column;
    if (!is_diagonal) factor_loaded().wait(0);
    const int own = is_diagonal ? warp_index() : fragments;
    Slice* const slices = slices_of(row) + column * slices_in_tile;
    return factor().template eliminate<Group>(tile, own, order, is_diagonal, on_diagonal,
                                              [&](int panel, const Fragment<T>& l, const Multiplicand<T>& operand) {
                                                if (!is_diagonal && column + 1 < column_tiles_)
                                                  Tile::store(slices + 2 * panel, operand);
                                                on_below(panel, l);
                                              });
  }

  /// Lets the blocks that wait for this tile go on. They see all that this block has written so far.
  __device__ __forceinline__ void finish() const {
    if (row == column && row + 1 < row_tiles_) {
      const auto* from = reinterpret_cast<const Vector<T>*>(&factor());
#pragma unroll 4
      for (unsigned i = threadIdx.x; i < sizeof(factor()) / sizeof(Vector<T>); i += threads)
        stored_factor()[i] = from[i];
    }
    Group::sync();
    if (threadIdx.x == 0) store_release(finished(row), column + 1);
  }

  /// That of this column's tile on the diagonal.
  __device__ __forceinline__ static Factor<T, fragments>& factor() {
    __shared__ Factor<T, fragments> value;
    static_assert(sizeof(value) <= side * side * sizeof(T), "it must fit its place in the workspace");
    return value;
  }

 private:
  using Operands = typename Tile::Operands;
  using Slice = typename Tile::Slice;

  static constexpr int slices_in_tile = 2 * fragments;
  static constexpr int steps_in_tile = slices_in_tile / Operands::slices;

  __device__ __forceinline__ static Barrier& factor_loaded() {
    __shared__ Barrier barrier;
    return barrier;
  }

  [[nodiscard]] __device__ __forceinline__ Vector<T>* stored_factor() const {
    return reinterpret_cast<Vector<T>*>(workspace_.diagonals +
                                        (static_cast<long long>(entry) * column_tiles_ + column) * side * side);
  }

  [[nodiscard]] __device__ __forceinline__ int* finished(int tile_row) const {
    return workspace_.counters + 1 + entry * row_tiles_ + tile_row;
  }

  [[nodiscard]] __device__ __forceinline__ Slice* slices_of(int tile_row) const {
    return reinterpret_cast<Slice*>(workspace_.operands) +
           (static_cast<long long>(entry) * row_tiles_ + tile_row) * column_tiles_ * slices_in_tile;
  }

  /// Gives how many tiles of a row are finished, once that is at least `count`. Bulk copies may then read them.
  __device__ __forceinline__ int wait_for(int tile_row, int count) const {
    int seen = 0;
    while ((seen = load_acquire(finished(tile_row))) < count) __nanosleep(20);
    order_before_copies();
    return seen;
  }

  TileWorkspace<T> workspace_;
  int row_tiles_;
  int column_tiles_;
};

}  // namespace kiln
