// A 128 x 128 tile of a matrix product on Hopper's tensor cores, as accurate as one in float.
//
// A block is two warpgroups, which hold the tile, and one more warp, whose first thread loads the operands.
#pragma once

#include <kiln/wgmma.cuh>

namespace kiln {

template <class Format>
struct SplitTile : Strip<float, 8> {
  using Slice = SplitSlice<Format>;
  static constexpr int side = Slice::rows;
  static constexpr int threads = 2 * warpgroup_size;
  static constexpr int block_threads = threads + warp_size;
  static constexpr int blocks_per_sm = 1;
  static constexpr int releases = threads / warp_size;

  /// It takes 161 KiB of dynamic shared memory.
  using Operands = Pipeline<Slice, 4, 5>;

  /// Writes a fragment of this warp's strip into two slices of F16.
  __device__ __forceinline__ static void store(Slice* slices, const Multiplicand<float>& fragment) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      slices[k / 2].high[own_row(k % 2)][lane_in_quad()] = fragment.high[k];
      slices[k / 2].low[own_row(k % 2)][lane_in_quad()] = fragment.low[k];
    }
  }

  /// Adds Sign left right^T, for these steps of the pipeline.
  ///
  /// Tensor cores truncate their sums, and that error does not average out. So each step starts from zero with its
  /// small terms first, and is added to the tile by ordinary arithmetic while the other warpgroup multiplies.
  template <int Sign>
  __device__ __forceinline__ void accumulate(int first, int end) {
    constexpr Input type = Format::columns == F16::columns ? Input::f16 : Input::tf32;
    const int first_row = static_cast<int>(threadIdx.x / warpgroup_size) * warpgroup_rows;
    const auto at = [](const Parts* row) { return Descriptor::unswizzled(row, sizeof(Slice)); };
    Accumulator<side> partial;
    for (int step = first; step < end; ++step) {
      const auto& [left, right] = Operands::shared().acquire(step);
      partial.begin();
      partial.template multiply<type, false>(at(left[0].low + first_row), at(right[0].high));
      partial.template multiply<type>(at(left[2].low + first_row), at(right[2].high));
      partial.template multiply<type>(at(left[0].high + first_row), at(right[0].low));
      partial.template multiply<type>(at(left[2].high + first_row), at(right[2].low));
      partial.template multiply<type>(at(left[0].high + first_row), at(right[0].high));
      partial.template multiply<type>(at(left[2].high + first_row), at(right[2].high));
      partial.finish();
      Operands::shared().release(step);
#pragma unroll
      for (int i = 0; i < side / 2; ++i)
        fragments[i / 8].elements[i % 8] += Sign * partial.fragments[i / 8].elements[i % 8];
    }
  }
};

}  // namespace kiln
