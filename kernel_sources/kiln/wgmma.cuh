// Hopper's asynchronous matrix product, for a warpgroup of four warps. It needs `-arch=sm_90a`.
#pragma once

#include <kiln/pipeline.cuh>
#include <kiln/split.cuh>

namespace kiln {

constexpr int warpgroup_size = 4 * warp_size;

/// 64 x 128 sums in a warpgroup's registers.
struct Accumulator {
  static constexpr int rows = 64;
  static constexpr int size = 64;
  float element[size];

  /// Where this thread's element i lies.
  __device__ __forceinline__ static int row(int i) {
    const int thread = threadIdx.x % warpgroup_size;
    return thread / warp_size * 16 + thread % warp_size / 4 + i / 2 % 2 * 8;
  }
  __device__ __forceinline__ static int column(int i) {
    return i / 4 * 8 + static_cast<int>(threadIdx.x % 4) * 2 + i % 2;
  }

  /// Adds left right^T, or with `Adds` false sets that. Each operand is its first row in a SplitSlice in shared memory,
  /// and goes on in the next slice. Calls go between `begin` and `finish`.
  template <class Format, bool Adds = true>
  __device__ __forceinline__ void multiply(const Parts* left, const Parts* right);
  __device__ __forceinline__ void begin();
  __device__ __forceinline__ void finish();
};

#ifdef __KILN_HOST__

template <class Format, bool Adds>
__device__ __forceinline__ void Accumulator::multiply(const Parts* left, const Parts* right) {
  for (int i = 0; i < size; ++i) {
    double sum = Adds ? element[i] : 0;
    for (const int slice : {0, 2 * SplitSlice<Format>::rows}) {
      const Parts a = left[slice + row(i)], b = right[slice + column(i)];
      for (int k = 0; k < Format::columns; ++k) sum += Format::part(a, k) * Format::part(b, k);
    }
    element[i] = static_cast<float>(sum);
  }
}

__device__ __forceinline__ void Accumulator::begin() {}
__device__ __forceinline__ void Accumulator::finish() {}

#else

/// With no swizzle: each eight rows of 16 bytes are contiguous, and the next 16 bytes of a row are a slice further on.
__device__ __forceinline__ unsigned long long descriptor_of(const Parts* first_row) {
  constexpr unsigned long long strides = sizeof(SplitSlice<F16>) / 16 << 16 | 8ULL << 32;
  return strides | shared_address(first_row) / 16 % (1 << 14);
}

#define KILN_FOUR(i) "+f"(element[i]), "+f"(element[i + 1]), "+f"(element[i + 2]), "+f"(element[i + 3])
#define KILN_SIXTEEN(i) KILN_FOUR(i), KILN_FOUR(i + 4), KILN_FOUR(i + 8), KILN_FOUR(i + 12)
#define KILN_WGMMA(shape_and_types, transpositions)                                                                   \
  asm volatile("wgmma.mma_async.sync.aligned." shape_and_types                                                        \
               " {"                                                                                                   \
               "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
               "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, " \
               "%42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, " \
               "%62, %63"                                                                                             \
               "}, %64, %65, %66, 1, 1" transpositions ";"                                                            \
               : KILN_SIXTEEN(0), KILN_SIXTEEN(16), KILN_SIXTEEN(32), KILN_SIXTEEN(48)                                \
               : "l"(descriptor_of(left)), "l"(descriptor_of(right)), "n"(int{Adds}))

template <class Format, bool Adds>
__device__ __forceinline__ void Accumulator::multiply(const Parts* left, const Parts* right) {
  if constexpr (Format::columns == F16::columns) {
    KILN_WGMMA("m64n128k16.f32.f16.f16", ", 0, 0");
  } else {
    KILN_WGMMA("m64n128k8.f32.tf32.tf32", "");
  }
}

__device__ __forceinline__ void Accumulator::begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ __forceinline__ void Accumulator::finish() {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
               : KILN_SIXTEEN(0), KILN_SIXTEEN(16), KILN_SIXTEEN(32), KILN_SIXTEEN(48)::"memory");
}

#undef KILN_WGMMA
#undef KILN_SIXTEEN
#undef KILN_FOUR

#endif

}  // namespace kiln
