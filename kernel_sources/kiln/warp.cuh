#pragma once

namespace kiln {

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xffffffff;

/// A lane's place when its warp is taken as 4 rows of 8. Each four neighbouring lanes make a square, so that they read
/// two addresses whether they go by row or by column: shared memory then serves 16-byte loads at twice the rate.
__device__ __forceinline__ int lane_row() { return static_cast<int>((threadIdx.x >> 1 & 1) | (threadIdx.x >> 3 & 2)); }
__device__ __forceinline__ int lane_column() { return static_cast<int>((threadIdx.x & 1) | (threadIdx.x >> 1 & 6)); }

/// The sum over a whole warp, in every lane.
template <class T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int distance = warp_size / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
}

}  // namespace kiln
