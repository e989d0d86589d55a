// The blocks of a cluster can use each other's shared memory. It needs sm_90.
#pragma once

namespace kiln {

/// All of the cluster's threads arrive, and then wait. What each wrote before it arrived is seen after the wait.
__device__ __forceinline__ void cluster_arrive() { asm volatile("barrier.cluster.arrive.aligned;" ::: "memory"); }
__device__ __forceinline__ void cluster_wait() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

/// A quicker barrier, across which only the making of mbarriers is seen.
__device__ __forceinline__ void cluster_sync_relaxed() {
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  cluster_wait();
}

/// Another block's copy of a shared variable. That block must have started, and must not end while it is used.
template <class T>
__device__ __forceinline__ T& in_block(T& own, unsigned rank) {
  T* theirs;
  asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(&own), "r"(rank));
  return *theirs;
}

}  // namespace kiln
