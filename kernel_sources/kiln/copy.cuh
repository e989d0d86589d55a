// Copies from global to shared memory that a thread starts now and waits for later. It needs sm_80.
#pragma once

#include <kiln/shared.cuh>

namespace kiln {

/// Of 4, 8 or 16 aligned bytes. Unless they are `present`, nothing is read and they are set to zero. It takes no cache
/// hint, which the ptxas of CUDA 13.0 at times turns into an illegal instruction.
template <int Bytes>
__device__ __forceinline__ void copy_async(void* to, const void* from, bool present) {
  const unsigned address = shared_address(to);
  const int read = present ? Bytes : 0;
  // Only 16 bytes can bypass L1.
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(read) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(address), "l"(from), "r"(read), "n"(Bytes)
                 : "memory");
  }
}

/// Makes a group of the copies that this thread has started since the last.
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all of this thread's groups but the latest `Pending`. Other threads see the bytes after a barrier.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace kiln
