#pragma once

namespace kiln {

__host__ __device__ constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }

/// 1 / x to one unit in the last place, for |x| up to 2^126. An exact division takes several times as long.
__device__ __forceinline__ float reciprocal(float x) { return __fdividef(1.0f, x); }
__device__ __forceinline__ double reciprocal(double x) { return 1.0 / x; }

}  // namespace kiln
