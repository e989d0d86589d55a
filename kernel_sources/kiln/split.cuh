// A float as the sum of a high and a low part, each with the 11 bits that tensor cores take. Three products of parts
// then do the work of one product of floats: low x low is too small to matter.
#pragma once

#include <kiln/vector.cuh>

namespace kiln {

/// 16 bytes of parts: neighbouring columns of one row.
using Parts = Vector<unsigned, 4>;

/// Parts in TF32, which has the range of a float.
struct Tf32 {
  static constexpr int columns = 4;

  __device__ __forceinline__ static void split(const Vector<float, columns>& values, Parts& high, Parts& low) {
#pragma unroll
    for (int k = 0; k < columns; ++k) {
      // An infinity goes in the low part. In the high part it would meet the other operand's low part, of any sign.
      const float leading = fabsf(values[k]) < INFINITY ? rounded(values[k]) : copysignf(1, values[k]);
      high[k] = __float_as_uint(leading);
      low[k] = __float_as_uint(rounded(values[k] - leading));
    }
  }

  /// In a quarter of the instructions. An infinity, or a value that rounds to one, makes its products NaN.
  __device__ __forceinline__ static void split_finite(const Vector<float, columns>& values, Parts& high, Parts& low) {
#pragma unroll
    for (int k = 0; k < columns; ++k) {
      high[k] = (__float_as_uint(values[k]) + 0x1000) & 0xffffe000;
      low[k] = __float_as_uint(values[k] - __uint_as_float(high[k]));
    }
  }

 private:
  /// To nearest, except where that would overflow.
  __device__ __forceinline__ static float rounded(float x) {
    return x != x ? NAN : __uint_as_float((__float_as_uint(x) + (fabsf(x) < 0x1.ffep127f ? 0x1000 : 0)) & 0xffffe000);
  }
};

/// Parts in f16, which are twice as fast, and need values to be scaled to just under 2^15. The error is then at most
/// 2^-22 of a value, or 2^-25.
struct F16 {
  static constexpr int columns = 8;

  __device__ __forceinline__ static void split(const Vector<float, columns>& values, Parts& high, Parts& low) {
#pragma unroll
    for (int k = 0; k < columns; k += 2) {
      high[k / 2] = pair(values[k], values[k + 1]);
      low[k / 2] = pair(values[k] - part(high, k), values[k + 1] - part(high, k + 1));
    }
  }

  __device__ __forceinline__ static float part(const Parts& parts, int k) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<unsigned short>(parts[k / 2] >> k % 2 * 16)));
    return value;
  }

  __device__ __forceinline__ static unsigned pair(float first, float second) {
    unsigned packed;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(second), "f"(first));
    return packed;
  }
};

/// A few columns of a tile's rows. An operand is stored as a run of these along its depth. That is the layout in which
/// wgmma reads shared memory, so plain copies bring it in, and threads that hold a row each write it coalesced.
template <class Format>
struct SplitSlice {
  static constexpr int rows = 128;
  Parts high[rows];
  Parts low[rows];

  __device__ __forceinline__ void put(int row, const Vector<float, Format::columns>& values) {
    Parts high_parts, low_parts;
    Format::split(values, high_parts, low_parts);
    high[row] = high_parts;
    low[row] = low_parts;
  }
};

}  // namespace kiln
