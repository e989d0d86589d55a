// The type to compute in, and conversions to and from the type that is stored.
#pragma once

namespace kiln {

/// Whether T is a 16-bit or 8-bit float. They are not named, so that a kernel in float never parses their headers.
template <class T>
constexpr bool is_narrow_float = __is_class(T) && sizeof(T) <= 2;

template <class T, bool Narrow = is_narrow_float<T>>
struct RealOf {
  using type = T;
};

template <class T>
struct RealOf<T, true> {
  using type = float;
};

/// T itself, or float for the narrow floats.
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
