#pragma once

namespace kiln {

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xffffffff;

/// A value that is the same in all lanes, in a form from which the compiler can tell. It then knows that a branch on it
/// keeps the warp together, and puts no slow path around each shuffle.
__device__ __forceinline__ int uniform(int value) { return __shfl_sync(all_lanes, value, 0); }
__device__ __forceinline__ int warp_index() { return uniform(static_cast<int>(threadIdx.x / warp_size)); }

/// A lane's place when its warp is taken as 4 rows of 8. Each four neighbouring lanes make a square, so that they read
/// two addresses whether they go by row or by column: shared memory then serves 16-byte loads at twice the rate.
__device__ __forceinline__ int lane_row() { return static_cast<int>((threadIdx.x >> 1 & 1) | (threadIdx.x >> 3 & 2)); }
__device__ __forceinline__ int lane_column() { return static_cast<int>((threadIdx.x & 1) | (threadIdx.x >> 1 & 6)); }

/// The sum over each `Lanes` neighbouring lanes, in all of them. Only lanes a multiple of `Apart` apart are added.
template <int Lanes = warp_size, int Apart = 1, class T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int distance = Lanes / 2; distance >= Apart; distance /= 2) value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
}

}  // namespace kiln
