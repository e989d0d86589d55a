// What the kernels that are generated for a launcher's tensor operations are made of.
#pragma once

#include <kiln/map.cuh>

namespace kiln {

/// An index space, with the fastest axis first, and the strides of N operands in it.
template <int N>
struct Walk {
  static constexpr int most_axes = 8;

  long long count;
  long long rank;
  long long extents[most_axes];
  long long strides[most_axes][N];

  /// Adds each operand's offset at a point.
  __device__ __forceinline__ void advance(long long point, long long (&at)[N]) const {
#pragma unroll
    for (int axis = 0; axis < most_axes; ++axis) {
      if (axis == rank) break;
      const long long index = axis + 1 == rank ? point : take_index(point, extents[axis]);
      for (int i = 0; i < N; ++i) at[i] += index * strides[axis][i];
    }
  }
};

template <int N, class Visit>
__device__ void for_each_point(const Walk<N>& walk, Visit visit) {
  for (long long point = first_point(); point < walk.count; point += grid_size()) {
    long long at[N]{};
    walk.advance(point, at);
    visit(at);
  }
}

/// A value, and its place along the reduced axes. The place is negative if there is no value yet.
template <class T>
struct Partial {
  T value;
  long long place;
};

/// `lanes` threads of a block of 256 share each result, and blocks that differ in y take different parts of it.
template <class T, int N, class Element, class Combine, class Finish>
__device__ void reduce(const Walk<N>& results, const Walk<N>& terms, int lanes, Element element, Combine combine,
                       Finish finish) {
  __shared__ Partial<T> partials[256];
  const auto join = [&](Partial<T> x, Partial<T> y) { return x.place < 0 ? y : y.place < 0 ? x : combine(x, y); };
  const int lane = threadIdx.x % lanes;
  const long long result = first_point() / lanes;
  long long start[N]{};
  results.advance(result, start);
  Partial<T> own{T(), -1};
  for (long long term = blockIdx.y * lanes + lane; term < terms.count && result < results.count;
       term += gridDim.y * lanes) {
    long long at[N];
    for (int i = 0; i < N; ++i) at[i] = start[i];
    terms.advance(term, at);
    own = join(own, {T(element(at)), term});
  }
  for (int half = lanes / 2; half > 0; half /= 2) {
    if (lane >= half && lane < 2 * half) partials[threadIdx.x] = own;
    __syncthreads();
    if (lane < half) own = join(own, partials[threadIdx.x + half]);
  }
  if (lane == 0 && result < results.count) finish(start[0] + blockIdx.y, own);
}

/// The larger or the smaller of two, as PyTorch takes it: NaN wins, and so does the first of equals.
template <class T>
__device__ Partial<T> first_extreme(Partial<T> x, Partial<T> y, bool x_is_beyond) {
  const bool x_is_nan = x.value != x.value;
  const bool y_is_nan = y.value != y.value;
  if (x.value == y.value || (x_is_nan && y_is_nan)) return x.place < y.place ? x : y;
  return x_is_nan || x_is_beyond ? x : y;
}

/// With the sign of the divisor, as in Python.
template <class T>
__device__ T floor_remainder(T a, T b) {
  T rest{};
  if constexpr (T(0.5) == T(0)) {
    rest = b == 0 ? 0 : a % b;
  } else {
    rest = fmod(a, b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
__device__ T floor_divide(T a, T b) {
  if constexpr (T(0.5) == T(0)) {
    return b == 0 ? 0 : (a - floor_remainder(a, b)) / b;
  } else {
    return b == 0 ? a / b : rint((a - floor_remainder(a, b)) / b);
  }
}

template <class T>
__device__ T power(T base, T exponent) {
  if constexpr (T(0.5) == T(0)) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 != 0 ? base : 1) : 0;
    T product = 1;
    for (; exponent > 0; exponent /= 2, base *= base) product *= exponent % 2 != 0 ? base : 1;
    return product;
  } else {
    return exponent == 2 ? base * base : pow(base, exponent);
  }
}

}  // namespace kiln
