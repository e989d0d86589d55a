#pragma once

namespace kiln {

/// Neighbouring elements that move in as few instructions as 16-byte accesses allow.
template <class T, int Count = 16 / sizeof(T)>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) Vector {
  static constexpr int size = Count;
  T element[Count];

  __device__ __forceinline__ T& operator[](int i) { return element[i]; }
  __device__ __forceinline__ const T& operator[](int i) const { return element[i]; }
};

__device__ __forceinline__ bool is_vector_aligned(const void* address) {
  return reinterpret_cast<unsigned long long>(address) % 16 == 0;
}

}  // namespace kiln
