// What the kernels generated for `map`, `copy` and `fill` steps are made of.
#pragma once

#include <kiln/real.cuh>

namespace kiln {

__device__ inline long long first_point() { return static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ inline long long grid_size() { return static_cast<long long>(gridDim.x) * blockDim.x; }

/// Splits the fastest index off a row-major position.
__device__ inline long long take_index(long long& position, long long extent) {
  const long long outer = position / extent;
  const long long index = position - outer * extent;
  position = outer;
  return index;
}

/// A writable narrow float that takes part in arithmetic as a float.
template <class T>
struct NarrowReference {
  T& element;

  __device__ operator float() const { return load(element); }
  __device__ T* operator&() const { return &element; }
  __device__ float operator=(float value) const { return store(element, value), load(element); }
  __device__ float operator=(const NarrowReference& other) const { return *this = load(other.element); }
  __device__ float operator+=(float value) const { return *this = load(element) + value; }
  __device__ float operator-=(float value) const { return *this = load(element) - value; }
  __device__ float operator*=(float value) const { return *this = load(element) * value; }
  __device__ float operator/=(float value) const { return *this = load(element) / value; }
};

template <class T>
__device__ decltype(auto) reference_to(T& element) {
  if constexpr (is_narrow_float<T>) {
    return NarrowReference<T>{element};
  } else {
    return element;
  }
}

template <class T>
__device__ decltype(auto) reference_to(const T& element) {
  if constexpr (is_narrow_float<T>) {
    return load(element);
  } else {
    return element;
  }
}

/// `name(i, j)` in a map. The first extent is never needed.
template <class T, int Rank>
struct Accessor {
  T* data;
  long long extents[Rank > 0 ? Rank : 1];

  template <class... Indices>
  __device__ decltype(auto) operator()(Indices... indices) const {
    static_assert(sizeof...(Indices) == Rank, "a tensor takes one index for each of its axes");
    const long long index[] = {static_cast<long long>(indices)..., 0};
    long long position = 0;
    for (int axis = 0; axis < Rank; ++axis) position = position * extents[axis] + index[axis];
    return reference_to(data[position]);
  }
};

/// The same for a tensor that has `strides`.
template <class T, int Rank>
struct StridedAccessor {
  T* data;
  long long strides[Rank];

  template <class... Indices>
  __device__ decltype(auto) operator()(Indices... indices) const {
    static_assert(sizeof...(Indices) == Rank, "a tensor takes one index for each of its axes");
    const long long index[] = {static_cast<long long>(indices)..., 0};
    long long position = 0;
    for (int axis = 0; axis < Rank; ++axis) position += strides[axis] * index[axis];
    return reference_to(data[position]);
  }
};

}  // namespace kiln
