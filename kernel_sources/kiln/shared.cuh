#pragma once

#include <kiln/vector.cuh>

namespace kiln {

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Loads 8 or 16 bytes of shared memory here and now. The compiler moves an ordinary load past branches, down to its
/// first use, which undoes a prefetch.
template <int Count, class T>
__device__ __forceinline__ Vector<T, Count> load_shared_now(const T* from) {
  static_assert(sizeof(T) >= 4 && Count >= 2 && sizeof(T) * Count <= 16, "it loads two or four floats, or two doubles");
  const unsigned address = shared_address(from);
  Vector<T, Count> v;
  if constexpr (sizeof(T) == 8) {
    asm volatile("ld.volatile.shared.v2.f64 {%0, %1}, [%2];" : "=d"(v[0]), "=d"(v[1]) : "r"(address) : "memory");
  } else if constexpr (Count == 2) {
    asm volatile("ld.volatile.shared.v2.f32 {%0, %1}, [%2];" : "=f"(v[0]), "=f"(v[1]) : "r"(address) : "memory");
  } else {
    asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3])
                 : "r"(address)
                 : "memory");
  }
  return v;
}

}  // namespace kiln
