// A ring of buffers in shared memory, which bulk copies or warps fill while other warps consume them. It needs sm_90.
#pragma once

#include <kiln/barrier.cuh>
#include <kiln/warp.cuh>

namespace kiln {

/// Without these, a bulk copy may pass the ordinary loads and stores that came before it.
__device__ __forceinline__ void order_before_copies() { asm volatile("fence.proxy.async;" ::: "memory"); }
__device__ __forceinline__ void order_shared_before_copies() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Buffers that some threads fill and warps consume, in steps. Step s goes through buffer s % Stages.
template <class Stage, int Stages>
class Ring {
 public:
  /// For one thread, with a barrier after it. A step's `releases` count warps, or threads for `release_read`.
  /// Its `fills` count warps that call `fill`, or the thread that copies.
  __device__ __forceinline__ void init(int releases, int fills = 1) {
    for (int i = 0; i < Stages; ++i) filled_[i].init(fills), emptied_[i].init(releases);
    order_shared_before_copies();
  }

  /// For a thread that fills, which may move on by at most `Stages` steps at a time. Its copies report to
  /// `filled_at(step)`.
  __device__ __forceinline__ Stage& take_empty(unsigned step) {
    if (step >= Stages) emptied_[step % Stages].wait(step / Stages - 1);
    return stages_[step % Stages];
  }
  __device__ __forceinline__ Barrier& filled_at(unsigned step) { return filled_[step % Stages]; }

  /// For all the threads of a warp that has written its part of the buffer with ordinary stores.
  __device__ __forceinline__ void fill(unsigned step) {
    order_shared_before_copies();
    __syncwarp();
    if (threadIdx.x % warp_size == 0) filled_at(step).arrive();
  }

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

  /// Starts to copy the step's slices, which begin at `left` and `right`.
  __device__ __forceinline__ void produce(int step, const Slice* left, const Slice* right) {
    auto& stage = this->take_empty(step);
    Barrier& filled = this->filled_at(step);
    filled.copy(stage.left, left, sizeof(stage.left));
    filled.copy(stage.right, right, sizeof(stage.right));
    filled.arrive_after_copies(sizeof(stage));
  }
};

}  // namespace kiln
