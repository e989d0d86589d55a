// Waiting for other threads: some of a block's, or those of other blocks.
#pragma once

namespace kiln {

struct WholeBlock {
  __device__ __forceinline__ static void sync() { __syncthreads(); }
};

/// A block's first `Threads` threads, while its other warps do something else.
template <int Threads>
struct FirstThreads {
#ifdef __KILN_HOST__
  __device__ static int& arrivals() {
    __shared__ int count;
    return count;
  }

  __device__ static void init() { arrivals() = 0; }

  __device__ static void sync() {
    const int round = atomicAdd(&arrivals(), 1) / Threads;
    while (atomicAdd(&arrivals(), 0) / Threads == round) __nanosleep(0);
  }
#else
  /// For one thread, with a __syncthreads after it.
  __device__ __forceinline__ static void init() {}
  __device__ __forceinline__ static void sync() { asm volatile("bar.sync 1, %0;" ::"n"(Threads) : "memory"); }
#endif
};

// A block that loads a counter sees all that was written before another block stored it.
#ifdef __KILN_HOST__
__device__ inline int load_acquire(int* counter) { return atomicAdd(counter, 0); }
__device__ inline void store_release(int* counter, int value) { __threadfence(), atomicExch(counter, value); }
#else
__device__ __forceinline__ int load_acquire(int* counter) {
  int value;
  asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

__device__ __forceinline__ void store_release(int* counter, int value) {
  asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(counter), "r"(value) : "memory");
}
#endif

}  // namespace kiln
