// How y is cut into tiles, and which of them a block takes.
#pragma once

#include <kiln/cluster.cuh>
#include <kiln/math.cuh>
#include <kiln/tile_order.cuh>
#include <kiln/wgmma.cuh>

constexpr int step_bytes = 128;  // of each row

/// A tile's rows or columns.
struct Span {
  int first, count;
  int repeated;  ///< of its first, which it does not store

  [[nodiscard]] __device__ __forceinline__ bool stores(int index) const { return repeated <= index && index < count; }
};

/// The rows or the columns of y, of which each tile has `side`.
struct Axis {
  int extent, side;

  /// A tensor map loads a box that passes an edge several times more slowly, so the last tile moves back to end at the
  /// edge, and repeats some of the work of the one before.
  [[nodiscard]] __device__ __forceinline__ Span of_tile(int index) const {
    const int first = min(index * side, extent - side);
    return {first, side, index * side - first};
  }
};

/// A block's tile is at most Rows x Columns. A cluster is `Down` or `Across` tiles, whose blocks each load a part of
/// the operand that they share. Or it is one tile, whose steps are dealt out to `Splits` blocks. Results are written
/// `Stretch` columns at a time, or straight from registers if that is 0.
template <int Rows, int Columns, int Down, int Across, int Splits, int Stages, int Stretch>
struct Tiling {
  static_assert((Down > 1) + (Across > 1) + (Splits > 1) <= 1);
  static_assert(Splits == 1 || Stretch == 0);
  static constexpr int rows = Rows, columns = Columns, down = Down, across = Across, stretch = Stretch;
  static constexpr int sharers = Down * Across, splits = Splits, cluster = sharers * Splits;
  static constexpr int warpgroups = Rows / kiln::warpgroup_rows;
  static constexpr int multipliers = warpgroups * kiln::warpgroup_size;  ///< the block's first threads

  Axis m, n;
  unsigned tall, wide;  ///< how many clusters' worth of tiles there are along each
  int row_bytes;        ///< of x and of w

  struct Stage {
    unsigned char x[Rows][step_bytes];
    unsigned char w[Columns][step_bytes];
  };
  using Ring = kiln::Ring<Stage, Stages>;

  /// The shared memory after it is for results.
  __device__ __forceinline__ static Ring& ring() {
    extern __shared__ __align__(1024) unsigned char linear_memory[];
    return *reinterpret_cast<Ring*>(linear_memory);
  }

  /// For the whole block. `fills` is how many threads report each step's loads.
  __device__ __forceinline__ static void start(int fills) {
    if (threadIdx.x == 0) ring().init(multipliers / kiln::warp_size * sharers, fills);
    cluster > 1 ? kiln::cluster_sync_relaxed() : __syncthreads();
  }

  /// Among the blocks that split a tile. This one takes that step along K, and then one in every `Splits`.
  __device__ __forceinline__ static int split_rank() { return blockIdx.x % Splits; }

  /// How many steps of each tile it takes.
  [[nodiscard]] __device__ __forceinline__ int own_steps() const {
    return kiln::ceil_div(kiln::ceil_div(row_bytes, step_bytes) - split_rank(), Splits);
  }

  /// Where in each row one of those steps starts.
  __device__ __forceinline__ static int first_byte(int own_step) {
    return (own_step * Splits + split_rank()) * step_bytes;
  }

  /// Calls `visit(rows, columns)` for each of this block's tiles.
  template <class Visit>
  __device__ __forceinline__ void for_each_tile(Visit visit) const {
    const int rank = blockIdx.x % cluster;
    kiln::for_each_tile<16 / Down, cluster>(tall, wide, [&](int row, int column) {
      visit(m.of_tile(row * Down + rank % Down), n.of_tile(column * Across + rank % Across));
    });
  }
};
