#pragma once

namespace kiln {

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xffffffff;

/// The sum over a whole warp, in every lane.
template <class T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int distance = warp_size / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
}

}  // namespace kiln
