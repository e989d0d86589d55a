// A ring of buffers in shared memory, which one thread fills with bulk copies while warps consume them. It needs sm_90.
#pragma once

#include <kiln/warp.cuh>

namespace kiln {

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

/// Buffers that one thread fills and warps consume, in steps. Step s goes through buffer s % Stages.
template <class Stage, int Stages>
class Ring {
 public:
  /// For one thread, with a barrier after it. A step's `releases` count warps, or threads for `release_read`.
  __device__ __forceinline__ void init(int releases) {
    for (int i = 0; i < Stages; ++i) filled_[i].init(1), emptied_[i].init(releases);
    order_shared_before_copies();
  }

  /// For the one thread, and for each step in turn. Its copies report to `filled_at(step)`.
  __device__ __forceinline__ Stage& take_empty(unsigned step) {
    if (step >= Stages) emptied_[step % Stages].wait(step / Stages - 1);
    return stages_[step % Stages];
  }
  __device__ __forceinline__ Barrier& filled_at(unsigned step) { return filled_[step % Stages]; }

  __device__ __forceinline__ const Stage& acquire(unsigned step) {
    filled_at(step).wait(step / Stages);
    return stages_[step % Stages];
  }

  /// For all the threads of each consumer warp. If a cluster's `Blocks` fill each other's buffers, it tells them all.
  template <int Blocks = 1>
  __device__ __forceinline__ void release(unsigned step) {
    __syncwarp();
    const unsigned lane = threadIdx.x % warp_size;
    if constexpr (Blocks == 1) {
      if (lane == 0) emptied_[step % Stages].arrive();
    } else {
      if (lane < Blocks) emptied_[step % Stages].arrive_in(lane);
    }
  }

  /// For each thread that has read the buffer with ordinary loads.
  __device__ __forceinline__ void release_read(unsigned step) {
    order_shared_before_copies();
    emptied_[step % Stages].arrive();
  }

 private:
  Stage stages_[Stages];
  Barrier filled_[Stages];
  Barrier emptied_[Stages];
};

template <class Slice, int Slices>
struct SlicePair {
  Slice left[Slices];
  Slice right[Slices];
};

/// The two operands of a product, `Slices` of each in a step.
template <class Slice, int Slices, int Stages>
struct Pipeline : Ring<SlicePair<Slice, Slices>, Stages> {
  static constexpr int slices = Slices;

  /// The block's own, which is its dynamic shared memory.
  __device__ __forceinline__ static Pipeline& shared() {
    extern __shared__ __align__(128) unsigned char pipeline_memory[];
    return *reinterpret_cast<Pipeline*>(pipeline_memory);
  }

  /// The operands are given from their starts.
  __device__ __forceinline__ void produce(int step, const Slice* left, const Slice* right) {
    auto& stage = this->take_empty(step);
    Barrier& filled = this->filled_at(step);
    filled.copy(stage.left, left + step * Slices, sizeof(stage.left));
    filled.copy(stage.right, right + step * Slices, sizeof(stage.right));
    filled.arrive_after_copies(sizeof(stage));
  }
};

}  // namespace kiln
