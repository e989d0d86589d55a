// Which threads a helper waits for.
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

}  // namespace kiln
