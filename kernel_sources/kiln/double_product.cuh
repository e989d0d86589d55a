// A 64 x 64 tile of a product of doubles on Hopper's tensor cores.
//
// A block is four warps, which hold a strip of the tile each, and one more, whose first thread loads the operands.
#pragma once

#include <kiln/mma.cuh>
#include <kiln/pipeline.cuh>

namespace kiln {

struct DoubleTile : Strip<double, 4> {
  static constexpr int side = 64;
  static constexpr int threads = 4 * warp_size;
  static constexpr int block_threads = threads + warp_size;
  static constexpr int blocks_per_sm = 2;
  static constexpr int releases = threads;

  /// Eight columns of a tile's rows. An operand is stored as a run of these along its depth.
  struct Slice {
    double2 rows[side][quad_size];
  };
  /// It takes 81 KiB of dynamic shared memory.
  using Operands = Pipeline<Slice, 2, 5>;

  /// Writes a fragment of this warp's strip into two slices.
  __device__ __forceinline__ static void store(Slice* slices, const Multiplicand<double>& fragment) {
#pragma unroll
    for (int k = 0; k < 4; ++k) slices[k / 2].rows[own_row(k % 2)][lane_in_quad()] = fragment.pair(k);
  }

  /// Adds Sign left right^T, for these steps of the pipeline.
  template <int Sign>
  __device__ __forceinline__ void accumulate(int first, int end) {
    for_each([](double& element, int, int) { element *= Sign; });
    for (int step = first; step < end; ++step) {
      const auto& stage = Operands::shared().acquire(step);
#pragma unroll
      for (int slice = 0; slice < Operands::slices; ++slice) multiply(stage.left[slice], stage.right[slice]);
      Operands::shared().release_read(step);
    }
    for_each([](double& element, int, int) { element *= Sign; });
  }

 private:
  __device__ __forceinline__ void multiply(const Slice& left, const Slice& right) {
    const double2 upper = left.rows[own_row(0)][lane_in_quad()], lower = left.rows[own_row(1)][lane_in_quad()];
#pragma unroll
    for (int j = 0; j < side / 8; ++j)
      mma(&fragments[j / 2].elements[j % 2 * 4], upper, lower, right.rows[8 * j + quad_of_lane()][lane_in_quad()]);
  }
};

}  // namespace kiln
