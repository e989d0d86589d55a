// The type to compute in, and conversions to and from the type that is stored.
#pragma once

namespace kiln {

// Told apart by size, so that a kernel in float never parses the 16-bit types' headers.
template <class T, bool Narrow = sizeof(T) == 2>
struct RealOf {
  using type = T;
};

template <class T>
struct RealOf<T, true> {
  using type = float;
};

/// T itself, or float for the 16-bit types.
template <class T>
using Real = typename RealOf<T>::type;

template <class T>
__device__ __forceinline__ Real<T> load(const T& element) {
  return static_cast<Real<T>>(element);
}

template <class T, class Value>
__device__ __forceinline__ void store(T& element, Value value) {
  element = static_cast<T>(static_cast<Real<T>>(value));
}

}  // namespace kiln
