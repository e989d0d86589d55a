// Waiting for other threads: some of a block's, or those of other blocks.
#pragma once

namespace kiln {

struct WholeBlock {
  __device__ __forceinline__ static void sync() { __syncthreads(); }
};

/// A block's first `Threads` threads, while its other warps do something else.
template <int Threads>
struct FirstThreads {
  __device__ __forceinline__ static void sync() { asm volatile("bar.sync 1, %0;" ::"n"(Threads) : "memory"); }
  /// For a warp that the others wait for, and that need not wait for them.
  __device__ __forceinline__ static void arrive() { asm volatile("bar.arrive 1, %0;" ::"n"(Threads) : "memory"); }
};

// A block that loads a counter sees all that was written before another block stored it.
__device__ __forceinline__ int load_acquire(int* counter) {
  int value;
  asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

__device__ __forceinline__ void store_release(int* counter, int value) {
  asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(counter), "r"(value) : "memory");
}

}  // namespace kiln
