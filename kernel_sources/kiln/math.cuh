#pragma once

namespace kiln {

__host__ __device__ constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }

// In float each of these is one instruction, good to two units in the last place, that takes subnormal numbers as zero.
// The exact forms take several times as long.
__device__ __forceinline__ float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ __forceinline__ float reciprocal_sqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ __forceinline__ float power_of_two(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ __forceinline__ double reciprocal(double x) { return 1.0 / x; }
__device__ __forceinline__ double reciprocal_sqrt(double x) { return rsqrt(x); }
__device__ __forceinline__ double power_of_two(double x) { return exp2(x); }

}  // namespace kiln
