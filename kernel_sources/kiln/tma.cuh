// Copies by the tensor memory accelerator, other than the plain loads of pipeline.cuh. They need sm_90.
#pragma once

#include <cuda.h>

#include <kiln/pipeline.cuh>

namespace kiln {

/// How long L2 should keep what is loaded.
struct CachePolicy {
  unsigned long long bits;

  /// What is read only once is the first to go, so that it pushes nothing else out.
  __device__ __forceinline__ explicit CachePolicy(bool is_read_once) {
    if (is_read_once) {
      asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(bits));
    } else {
      asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(bits));
    }
  }
};

/// Spares the first load the wait for its map. Here and below, `map` must be a __grid_constant__ parameter.
__device__ __forceinline__ void prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/// Loads the box of a matrix that starts at this element.
__device__ __forceinline__ void load_box(void* to, const CUtensorMap& map, int row, int column, CachePolicy policy,
                                         Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&barrier)), "l"(policy.bits)
      : "memory");
}

/// The same into the first `blocks` blocks of the cluster, each of whose own barrier counts the bytes.
__device__ __forceinline__ void multicast_box(void* to, const CUtensorMap& map, int row, int column, CachePolicy policy,
                                              Barrier& barrier, int blocks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster.L2::cache_hint"
      " [%0], [%1, {%2, %3}], [%4], %5, %6;" ::"r"(shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&barrier)),
      "h"(static_cast<unsigned short>((1 << blocks) - 1)), "l"(policy.bits)
      : "memory");
}

/// From shared to global memory, in multiples of 16 bytes. Those who wrote `from` must have called
/// `order_shared_before_copies`.
__device__ __forceinline__ void store_in_background(void* to, const void* from, unsigned bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(to),
               "r"(shared_address(from)), "r"(bytes)
               : "memory");
}

/// Waits until this thread's stores have read their shared memory.
__device__ __forceinline__ void wait_for_stores_to_read() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

}  // namespace kiln
