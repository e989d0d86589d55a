// Waiting for other threads: some of a block's, or those of other blocks.
#pragma once

#include <kiln/shared.cuh>

namespace kiln {

struct WholeBlock {
  __device__ __forceinline__ static void sync() { __syncthreads(); }
};

/// A block's first `Threads` threads, while its other warps do something else.
template <int Threads>
struct FirstThreads {
  __device__ __forceinline__ static void sync() { asm volatile("bar.sync 1, %0;" ::"n"(Threads) : "memory"); }
};

/// An mbarrier. A phase ends once it has had all its arrivals, and the bytes that they announced. It needs sm_80,
/// and sm_90 for copies and clusters.
class Barrier {
 public:
  __device__ __forceinline__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }

  __device__ __forceinline__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  /// At this barrier's counterpart in a block of the cluster.
  __device__ __forceinline__ void arrive_in(unsigned rank) {
    asm volatile(
        "{ .reg .b32 theirs; mapa.shared::cluster.u32 theirs, %0, %1;"
        " mbarrier.arrive.shared::cluster.b64 _, [theirs]; }" ::"r"(shared_address(this)),
        "r"(rank)
        : "memory");
  }

  /// `bytes` is the sum of this phase's copies.
  __device__ __forceinline__ void arrive_after_copies(unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  /// From global to shared memory, in multiples of 16 bytes.
  __device__ __forceinline__ void copy(void* to, const void* from, unsigned bytes) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     shared_address(to)),
                 "l"(from), "r"(bytes), "r"(shared_address(this))
                 : "memory");
  }

  /// Phases count from 0. It must be the current one or the one before.
  __device__ __forceinline__ void wait(int phase) {
    unsigned has_ended = 0;
    while (has_ended == 0) {
      asm volatile(
#if __CUDA_ARCH__ >= 900
          "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
#else
          "{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
#endif
          : "=r"(has_ended)
          : "r"(shared_address(this)), "r"(phase & 1)
          : "memory");
    }
  }

 private:
  unsigned long long state_;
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
