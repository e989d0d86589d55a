// A ring of buffers in shared memory, which one thread fills with bulk copies while warps consume them. It needs sm_90.
#pragma once

#include <kiln/warp.cuh>

namespace kiln {

#ifdef __KILN_HOST__

/// An mbarrier. The host's copies are done at once, so only arrivals are counted.
class Barrier {
 public:
  __device__ void init(int arrivals) { arrivals_ = arrivals, arrived_ = 0; }
  __device__ void arrive() { atomicAdd(&arrived_, 1); }
  __device__ void arrive_after_copies(unsigned) { arrive(); }
  __device__ void copy(void* to, const void* from, unsigned bytes) { memcpy(to, from, bytes); }
  __device__ void wait(int phase) {
    while (atomicAdd(&arrived_, 0) / arrivals_ <= phase) __nanosleep(0);
  }

 private:
  int arrivals_;
  int arrived_;
};

__device__ inline void order_before_copies() {}
__device__ inline void order_shared_before_copies() {}

#else

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// An mbarrier. A phase ends once it has had all its arrivals, and the bytes that they announced.
class Barrier {
 public:
  __device__ __forceinline__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }

  __device__ __forceinline__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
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
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(has_ended)
                   : "r"(shared_address(this)), "r"(phase & 1)
                   : "memory");
    }
  }

 private:
  unsigned long long state_;
};

/// Without these, a bulk copy may pass the ordinary loads and stores that came before it.
__device__ __forceinline__ void order_before_copies() { asm volatile("fence.proxy.async;" ::: "memory"); }
__device__ __forceinline__ void order_shared_before_copies() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

#endif

/// The two operands of a product, `Slices` of each in a step. Step s goes through buffer s % Stages.
template <class Slice, int Slices, int Stages>
struct Pipeline {
  static constexpr int slices = Slices;

  struct Stage {
    Slice left[Slices];
    Slice right[Slices];
  };

  Stage stages[Stages];
  Barrier filled[Stages];
  Barrier emptied[Stages];

  /// The block's own, which is its dynamic shared memory.
  __device__ __forceinline__ static Pipeline& shared() {
    extern __shared__ __align__(128) unsigned char pipeline_memory[];
    return *reinterpret_cast<Pipeline*>(pipeline_memory);
  }

  /// For one thread, with a __syncthreads after it.
  __device__ __forceinline__ void init(int consumer_warps) {
    for (int i = 0; i < Stages; ++i) filled[i].init(1), emptied[i].init(consumer_warps);
    order_before_copies();
  }

  /// For one thread, and for each step in turn. The operands are given from their starts.
  __device__ __forceinline__ void produce(int step, const Slice* left, const Slice* right) {
    const int slot = step % Stages;
    if (step >= Stages) emptied[slot].wait(step / Stages - 1);
    filled[slot].copy(&stages[slot].left, left + step * Slices, sizeof(Stage::left));
    filled[slot].copy(&stages[slot].right, right + step * Slices, sizeof(Stage::right));
    filled[slot].arrive_after_copies(sizeof(Stage));
  }

  __device__ __forceinline__ const Stage& acquire(int step) {
    filled[step % Stages].wait(step / Stages);
    return stages[step % Stages];
  }

  /// For all the threads of each consumer warp.
  __device__ __forceinline__ void release(int step) {
    __syncwarp();
    if (threadIdx.x % warp_size == 0) emptied[step % Stages].arrive();
  }
};

}  // namespace kiln
