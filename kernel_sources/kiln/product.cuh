// One block's tile of a matrix product, summed in registers by plain multiply-adds.
#pragma once

#include <kiln/operand.cuh>
#include <kiln/warp.cuh>

namespace kiln {

/// A thread holds OwnRows x OwnColumns elements, in squares whose side is one 16-byte vector.
template <class T, int Rows, int Columns, int OwnRows, int OwnColumns, int Depth>
class ProductTile {
 public:
  using Run = Vector<T>;
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int threads = Rows / OwnRows * (Columns / OwnColumns);
  static_assert(OwnRows % Run::size == 0 && OwnColumns % Run::size == 0, "a thread holds whole 16-byte vectors");
  static_assert(Rows % (4 * OwnRows) == 0 && Columns % (8 * OwnColumns) == 0, "warps of 4 x 8 lanes must fill a tile");
  static_assert(Depth % 2 == 0, "a slab's levels are taken in pairs");

  template <Along Contiguous, int Width>
  using Left = Operand<T, Rows, Depth, threads, Contiguous, Width>;
  template <Along Contiguous, int Width>
  using Right = Operand<T, Columns, Depth, threads, Contiguous, Width>;

  /// Calls `visit(run, row, column)` for each run of neighbouring elements that this thread holds.
  template <class Visit>
  __device__ __forceinline__ void for_each_run(Visit visit) {
#pragma unroll
    for (int i = 0; i < OwnRows; ++i) {
#pragma unroll
      for (int j = 0; j < runs_across; ++j) visit(sums_[i][j], row(i / Run::size) + i % Run::size, column(j));
    }
  }

  /// Calls `visit(element, row, column)` for each element that this thread holds.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
    for_each_run([&](Run& run, int row, int column) {
#pragma unroll
      for (int k = 0; k < Run::size; ++k) visit(run[k], row, column + k);
    });
  }

  /// Adds Sign times the product. Global loads run a slab ahead of the arithmetic, and shared loads a level ahead.
  template <int Sign, class LeftOperand, class RightOperand>
  __device__ __forceinline__ void accumulate(LeftOperand left, RightOperand right, int depth) {
    __shared__ Slabs slabs[2];
    int turn = 0;
    const auto hand_over = [&] {
      turn ^= 1;
      left.put(slabs[turn].left);
      right.put(slabs[turn].right);
      __syncthreads();
    };
    // The odd levels come first, so that the loop needs no guards.
    const int odd = (depth - 1) % Depth + 1;
    left.fetch_first(odd);
    right.fetch_first(odd);
    hand_over();

    Level levels[2];
    load(levels[0], slabs[turn], 0);
#pragma unroll 1
    for (int next = odd; next <= depth; next += Depth) {
      if (next < depth) {
        left.fetch(next);
        right.fetch(next);
      }
#pragma unroll
      for (int k = 0; k < Depth; ++k) {
        if (k == Depth - 1) hand_over();
        load(levels[(k + 1) % 2], slabs[turn], (k + 1) % Depth);
        multiply<Sign>(levels[k % 2]);
      }
    }
  }

 private:
  static constexpr int runs_down = OwnRows / Run::size;
  static constexpr int runs_across = OwnColumns / Run::size;
  static constexpr int warps_across = Columns / OwnColumns / 8;

  struct Slabs {
    Slab<T, Rows, Depth> left;
    Slab<T, Columns, Depth> right;
  };

  /// A thread's part of one column of the left operand and one row of the right.
  struct Level {
    Run left[runs_down];
    Run right[runs_across];
  };

  __device__ __forceinline__ int row(int i) const { return i * (Rows / runs_down) + row_; }
  __device__ __forceinline__ int column(int j) const { return j * (Columns / runs_across) + column_; }

  __device__ __forceinline__ void load(Level& level, const Slabs& slabs, int k) const {
#pragma unroll
    for (int i = 0; i < runs_down; ++i) level.left[i] = reinterpret_cast<const Run&>(slabs.left.at[k][row(i)]);
#pragma unroll
    for (int j = 0; j < runs_across; ++j) level.right[j] = reinterpret_cast<const Run&>(slabs.right.at[k][column(j)]);
  }

  template <int Sign>
  __device__ __forceinline__ void multiply(const Level& level) {
#pragma unroll
    for (int i = 0; i < OwnRows; ++i) {
      const T left = level.left[i / Run::size][i % Run::size];
#pragma unroll
      for (int step = 0; step < OwnColumns; ++step) {
        // To and fro, so that each multiply-add shares an operand with the last, which saves a register read.
        const int j = i % 2 == 0 ? step : OwnColumns - 1 - step;
        sums_[i][j / Run::size][j % Run::size] += (Sign > 0 ? left : -left) * level.right[j / Run::size][j % Run::size];
      }
    }
  }

  const int warp_ = static_cast<int>(threadIdx.x) / warp_size;
  const int row_ = (warp_ / warps_across * 4 + lane_row()) * Run::size;
  const int column_ = (warp_ % warps_across * 8 + lane_column()) * Run::size;
  Run sums_[OwnRows][runs_across] = {};
};

}  // namespace kiln
