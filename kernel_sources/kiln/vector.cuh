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

/// For up to 16 bytes that are read only once. They are the first to leave L2, and so push nothing else out.
template <class V>
__device__ __forceinline__ V load_streaming(const V* from) {
  V loaded;
  const auto load = [&](auto bits) {
    bits = __ldcs(reinterpret_cast<const decltype(bits)*>(from));
    memcpy(&loaded, &bits, sizeof(V));
  };
  static_assert(sizeof(V) <= 16 && alignof(V) == sizeof(V));
  if constexpr (sizeof(V) == 1) load(char{});
  if constexpr (sizeof(V) == 2) load(short{});
  if constexpr (sizeof(V) == 4) load(int{});
  if constexpr (sizeof(V) == 8) load(int2{});
  if constexpr (sizeof(V) == 16) load(int4{});
  return loaded;
}

__device__ __forceinline__ bool is_vector_aligned(const void* address) {
  return reinterpret_cast<unsigned long long>(address) % 16 == 0;
}

}  // namespace kiln
