// A 128 x 128 tile of a matrix product on Hopper's tensor cores, as accurate as one in float.
//
// A block is two warpgroups, which hold the tile, and one more warp, whose first thread loads the operands.
#pragma once

#include <kiln/wgmma.cuh>

namespace kiln {

template <class Format>
class SplitTile {
 public:
  using Element = float;
  using Slice = SplitSlice<Format>;
  static constexpr int side = Slice::rows;
  static constexpr int threads = 2 * warpgroup_size;
  static constexpr int block_threads = threads + warp_size;
  static constexpr int blocks_per_sm = 1;
  static constexpr bool needs_scaling = Format::columns == F16::columns;

  /// It takes 161 KiB of dynamic shared memory.
  using Operands = Pipeline<Slice, 4, 5>;

  /// Calls `visit(element, row, column)` for each element that this thread holds.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < Accumulator::size; ++i)
      visit(sums_[i], first_row() + Accumulator::row(i), Accumulator::column(i));
  }

  /// Adds Sign left right^T, for these steps of the pipeline.
  ///
  /// Tensor cores truncate their sums, and that error does not average out. So each step starts from zero with its
  /// small terms first, and is added to the tile by ordinary arithmetic while the other warpgroup multiplies.
  template <int Sign>
  __device__ __forceinline__ void accumulate(int first, int end) {
    Accumulator partial{};
    for (int step = first; step < end; ++step) {
      const auto& stage = Operands::shared().acquire(step);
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
      Operands::shared().release(step);
#pragma unroll
      for (int i = 0; i < Accumulator::size; ++i) sums_[i] += Sign * partial.element[i];
    }
  }

 private:
  __device__ __forceinline__ static int first_row() { return threadIdx.x / warpgroup_size * Accumulator::rows; }

  float sums_[Accumulator::size] = {};
};

}  // namespace kiln
