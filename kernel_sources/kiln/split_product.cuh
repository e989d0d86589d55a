// A 128 x 128 tile of a matrix product on Hopper's tensor cores, as accurate as one in float.
//
// A block is two warpgroups, which hold the tile, and one more warp, whose first thread loads the operands.
#pragma once

#include <kiln/wgmma.cuh>

namespace kiln {

struct SplitStage {
  static constexpr int slices = 4;
  SplitSlice left[slices];
  SplitSlice right[slices];
};

class SplitTile {
 public:
  static constexpr int threads = 2 * warpgroup_size;
  static constexpr int block_threads = threads + warp_size;
  /// In dynamic shared memory, of which it takes 161 KiB.
  using Operands = Pipeline<SplitStage, 5>;

  __device__ __forceinline__ static Operands& operands() {
    extern __shared__ __align__(128) unsigned char pipeline_memory[];
    return *reinterpret_cast<Operands*>(pipeline_memory);
  }

  /// Calls `visit(element, row, column)` for each element that this thread holds.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < Accumulator::size; ++i) visit(sums_[i], first_row() + Accumulator::row(i), Accumulator::column(i));
  }

  /// The same for each two neighbours in a row.
  template <class Visit>
  __device__ __forceinline__ void for_each_pair(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Accumulator::size; i += 2) {
      visit(Vector<float, 2>{sums_[i], sums_[i + 1]}, first_row() + Accumulator::row(i), Accumulator::column(i));
    }
  }

  /// Adds Sign left right^T, for this many steps of the pipeline.
  ///
  /// Tensor cores truncate their sums, and that error does not average out. So each step starts from zero with its
  /// small terms first, and is added to the tile by ordinary arithmetic while the other warpgroup multiplies.
  template <class Format, int Sign>
  __device__ __forceinline__ void accumulate(int steps) {
    Accumulator partial{};
    for (int step = 0; step < steps; ++step) {
      const SplitStage& stage = operands().acquire(step);
      const auto high = [&](int slice) { return stage.left[slice].high + first_row(); };
      const auto low = [&](int slice) { return stage.left[slice].low + first_row(); };
      partial.begin();
      partial.multiply<Format, false>(low(0), stage.right[0].high);
      partial.multiply<Format>(low(2), stage.right[2].high);
      partial.multiply<Format>(high(0), stage.right[0].low);
      partial.multiply<Format>(high(2), stage.right[2].low);
      partial.multiply<Format>(high(0), stage.right[0].high);
      partial.multiply<Format>(high(2), stage.right[2].high);
      partial.finish();
      operands().release(step);
#pragma unroll
      for (int i = 0; i < Accumulator::size; ++i) sums_[i] += Sign * partial.element[i];
    }
  }

 private:
  __device__ __forceinline__ static int first_row() { return threadIdx.x / warpgroup_size * Accumulator::rows; }

  float sums_[Accumulator::size] = {};
};

}  // namespace kiln
