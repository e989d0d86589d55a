// A 64 x 64 tile of a product of doubles on Hopper's tensor cores.
//
// A block is four warps, which hold a quarter of the tile each, and one more, whose first thread loads the operands.
#pragma once

#include <kiln/pipeline.cuh>
#include <kiln/vector.cuh>

namespace kiln {

class DoubleTile {
 public:
  using Element = double;
  static constexpr int side = 64;
  static constexpr int threads = 4 * warp_size;
  static constexpr int block_threads = threads + warp_size;
  static constexpr int blocks_per_sm = 2;
  static constexpr bool needs_scaling = false;

  /// Eight columns of a tile's rows. An operand is stored as a run of these along its depth.
  struct Slice {
    Vector<double, 8> rows[side];

    __device__ __forceinline__ void put(int row, const Vector<double, 8>& values) { rows[row] = values; }
  };

  /// It takes 81 KiB of dynamic shared memory.
  using Operands = Pipeline<Slice, 2, 5>;

  /// Calls `visit(element, row, column)` for each element that this thread holds.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < 32; ++i) visit(sums_[i / 8][i % 8], row(i / 8), column(i % 8));
  }

  /// Adds Sign left right^T, for these steps of the pipeline.
  template <int Sign>
  __device__ __forceinline__ void accumulate(int first, int end) {
    for_each([](double& element, int, int) { element *= Sign; });
    for (int step = first; step < end; ++step) {
      const auto& stage = Operands::shared().acquire(step);
#pragma unroll
      for (int slice = 0; slice < Operands::slices; ++slice) multiply(stage.left[slice], stage.right[slice]);
      order_shared_before_copies();
      Operands::shared().release(step);
    }
    for_each([](double& element, int, int) { element *= Sign; });
  }

 private:
  __device__ __forceinline__ static int row(int i) {
    return threadIdx.x / 64 * 32 + i * 8 + threadIdx.x % warp_size / 4;
  }
  __device__ __forceinline__ static int first_column() { return threadIdx.x / warp_size % 2 * 32; }
  __device__ __forceinline__ static int column(int j) {
    return first_column() + j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2;
  }

  __device__ __forceinline__ void multiply(const Slice& left, const Slice& right) {
#ifdef __KILN_HOST__
    for_each([&](double& element, int i, int j) {
      for (int k = 0; k < 8; ++k) element += left.rows[i][k] * right.rows[j][k];
    });
#else
    // The order of the depth is free, so a lane takes two neighbouring columns for its t and t + 4.
    const auto pair_in = [](const Vector<double, 8>& from) {
      return reinterpret_cast<const double2*>(&from)[threadIdx.x % 4];
    };
    double2 a[4], b[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      a[i] = pair_in(left.rows[row(i)]);
      b[i] = pair_in(right.rows[first_column() + i * 8 + threadIdx.x % warp_size / 4]);
    }
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, "
            "%2, %3};"
            : "+d"(sums_[i][2 * j]), "+d"(sums_[i][2 * j + 1]), "+d"(sums_[i + 1][2 * j]), "+d"(sums_[i + 1][2 * j + 1])
            : "d"(a[i].x), "d"(a[i + 1].x), "d"(a[i].y), "d"(a[i + 1].y), "d"(b[j].x), "d"(b[j].y));
      }
    }
#endif
  }

  double sums_[4][8] = {};
};

}  // namespace kiln
