#pragma once

#include <kiln/math.cuh>
#include <kiln/real.cuh>
#include <kiln/warp.cuh>

__device__ __forceinline__ float exponential(float x) { return kiln::power_of_two(x * 1.44269504088896340736f); }

/// Finite, so that a masked element, which is minus infinity, never meets its like in a subtraction.
constexpr float lowest = -0x1.fffffep127f;

/// Of part of a row: its largest element, and the sum of exp(x - largest). Parts merge in any order, so a row needs one
/// reduction and not two.
struct Normaliser {
  float largest = lowest;
  float sum = 0;

  __device__ __forceinline__ void raise_to(float bound) {
    const float raised = fmaxf(largest, bound);
    sum *= exponential(largest - raised);
    largest = raised;
  }

  /// Merges each group of `Lanes` neighbouring lanes of a warp.
  template <int Lanes>
  __device__ __forceinline__ void merge_lanes() {
    float bound = largest;
#pragma unroll
    for (int gap = Lanes / 2; gap > 0; gap /= 2) bound = fmaxf(bound, __shfl_xor_sync(kiln::all_lanes, bound, gap));
    raise_to(bound);
    sum = kiln::warp_sum<Lanes>(sum);
  }

  /// That of the whole row, which `Threads` threads share: part of a warp, or else the whole block.
  template <int Threads>
  __device__ __forceinline__ Normaliser merged() const {
    static_assert(Threads >= 1 && (Threads & (Threads - 1)) == 0, "a row's threads must be a power of two");
    constexpr int warps = Threads / kiln::warp_size;
    Normaliser all = *this;
    all.merge_lanes<(warps > 0 ? kiln::warp_size : Threads)>();
    if constexpr (warps > 1) {
      __shared__ float2 of_warp[warps];
      if (threadIdx.x % kiln::warp_size == 0) of_warp[threadIdx.x / kiln::warp_size] = {all.largest, all.sum};
      __syncthreads();
      all = {of_warp[threadIdx.x % warps].x, of_warp[threadIdx.x % warps].y};
      all.merge_lanes<warps>();
    }
    return all;
  }
};
