// A matrix in a block's registers, whose columns are eliminated a panel at a time.
#pragma once

#include <kiln/panel.cuh>
#include <kiln/pivots.cuh>
#include <kiln/warp.cuh>

namespace kiln {

/// The shared memory that a panel passes through.
template <class T, int Rows>
struct Exchange {
  PanelRow<T> pending[Rows];  ///< with all earlier columns eliminated
  Panel<T, Rows> solved;      ///< and its own too
};

/// The block's threads make a tile one panel wide, and each holds its own element of every tile, so that all have equal
/// work to the end. With `Lower`, tiles that lie wholly above the diagonal are not held. An update takes `Depth`
/// columns at a time: more mean fewer branches, and more registers.
template <class T, int Rows, int Columns, int Threads, int Depth, bool Lower>
class RegisterMatrix {
 public:
  using Element = T;
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int threads = Threads;
  static constexpr int tile_height = Threads / panel_width;
  static_assert(Threads % warp_size == 0, "a block is made of whole warps");
  static_assert(Columns % panel_width == 0, "the columns must make whole panels of 8");
  static_assert(Rows % tile_height == 0, "the rows must be a multiple of an eighth of the threads");
  static_assert(Depth == 2 || Depth == 4 || Depth == 8, "an update takes 2, 4 or 8 columns at a time");
  static_assert(!Lower || Rows >= Columns, "a triangle needs a row for each column");

  /// Calls `visit(element, row, column)` for each element that this thread holds.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int j = 0; j < panels; ++j) {
#pragma unroll
      for (int i = 0; i < row_tiles; ++i) {
        if (i >= top(j)) visit(a_[i][j], row(i), column(j));
      }
    }
  }

  __device__ __forceinline__ void add_to_diagonal(T value) {
#pragma unroll
    for (int j = 0; j < panels; ++j) {
#pragma unroll
      for (int i = 0; i < row_tiles; ++i) {
        if (i >= top(j) && meets_diagonal(i, j) && row(i) == column(j)) a_[i][j] += value;
      }
    }
  }

  /// Copies a panel to shared memory.
  template <int J>
  __device__ __forceinline__ void publish(Exchange<T, Rows>& exchange) const {
#pragma unroll
    for (int i = top(J); i < row_tiles; ++i) exchange.pending[row(i)][column_] = a_[i][J];
  }

  /// Subtracts solved right^T from panel `next` and those after it, then publishes panel `next`.
  template <class Right>
  __device__ __forceinline__ void update(Exchange<T, Rows>& exchange, const Right& right, int next) {
#pragma unroll 1
    for (int first = 0; first < panel_width; first += Depth) {
      Sweep<Right> sweep{exchange, right, first, next};
      fetch<panels - 1>(sweep);
      update_from<panels - 1>(sweep);
    }
  }

 private:
  static constexpr int row_tiles = Rows / tile_height;
  static constexpr int panels = Columns / panel_width;

  /// `Depth` columns of an update, on their way from the last panel back to `next`.
  template <class Right>
  struct Sweep {
    Exchange<T, Rows>& exchange;
    const Right& right;
    int first;
    int next;
    Vector<T, Depth> lefts[row_tiles];
    Vector<T, Depth> rights[panels];
  };

  /// The first tile that is held of panel j.
  __host__ __device__ static constexpr int top(int j) {
    return j == panels ? row_tiles : Lower ? j * panel_width / tile_height : 0;
  }
  __host__ __device__ static constexpr bool meets_diagonal(int i, int j) {
    return i * tile_height < (j + 1) * panel_width;
  }

  __device__ __forceinline__ int row(int i) const { return i * tile_height + row_; }
  __device__ __forceinline__ int column(int j) const { return j * panel_width + column_; }

  /// Loads what panel J needs and the panels after it did not.
  template <int J, class Right>
  __device__ __forceinline__ void fetch(Sweep<Right>& sweep) const {
    if constexpr (J >= 1) {
      sweep.rights[J] = sweep.right.template get<Depth>(column(J), sweep.first);
#pragma unroll
      for (int i = top(J); i < top(J + 1); ++i) {
        sweep.lefts[i] = sweep.exchange.solved.template get<Depth>(row(i), sweep.first);
      }
    }
  }

  // Registers can only be indexed by constants. Going backwards and leaving early, one copy of this code serves every
  // step, where a copy for each would overflow the instruction cache.
  template <int J, class Right>
  __device__ __forceinline__ void update_from(Sweep<Right>& sweep) {
    if constexpr (J >= 1) {
      fetch<J - 1>(sweep);
#pragma unroll
      for (int i = top(J); i < row_tiles; ++i) {
        // The diagonal is often far larger than its terms, so it is rounded once for all of them.
        a_[i][J] = Lower && meets_diagonal(i, J) ? a_[i][J] - dot(sweep.lefts[i], sweep.rights[J])
                                                 : subtract_dot(a_[i][J], sweep.lefts[i], sweep.rights[J]);
      }
      if (J > sweep.next) {
        update_from<J - 1>(sweep);
      } else if (sweep.first + Depth == panel_width) {
        publish<J>(sweep.exchange);
      }
    }
  }

  const int row_ = static_cast<int>(threadIdx.x) / warp_size * 4 + lane_row();
  const int column_ = lane_column();
  T a_[row_tiles][panels];
};

}  // namespace kiln
