// The functions that the formulas of tensor operations may call, beside CUDA's own.
#pragma once

#include <kiln/real.cuh>

namespace kiln {

template <class T>
constexpr bool is_whole = T(0.5) == T(0) || T(2) == T(1);

/// What a value would be after it was stored as a T and loaded again.
template <class T, class Value>
__device__ __forceinline__ Real<T> rounded(Value value) {
  T stored;
  store(stored, value);
  return load(stored);
}

template <class T>
__device__ __forceinline__ T highest() {
  if constexpr (is_whole<T>) {
    return T(~0ULL >> (64 - 8 * sizeof(T) + (T(-1) < T(1))));
  } else {
    return __int_as_float(0x7f800000);
  }
}

template <class T>
__device__ __forceinline__ T lowest() {
  return T(-1) < T(1) ? T(-highest<T>() - is_whole<T>) : T(0);
}

/// With the sign of the dividend.
template <class T>
__device__ T truncated_remainder(T a, T b) {
  if constexpr (is_whole<T>) {
    return b == 0 ? 0 : a % b;
  } else {
    return fmod(a, b);
  }
}

/// With the sign of the divisor, as in Python.
template <class T>
__device__ T floor_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
__device__ T floor_divide(T a, T b) {
  if constexpr (is_whole<T>) {
    return b == 0 ? 0 : (a - floor_remainder(a, b)) / b;
  } else {
    return b == 0 ? a / b : rint((a - floor_remainder(a, b)) / b);
  }
}

template <class T>
__device__ T power(T base, T exponent) {
  if constexpr (is_whole<T>) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 != 0 ? base : 1) : 0;
    T product = 1;
    for (; exponent > 0; exponent /= 2, base *= base) product *= exponent % 2 != 0 ? base : 1;
    return product;
  } else {
    return exponent == 2 ? base * base : pow(base, exponent);
  }
}

template <class T>
__device__ T log_add_exp(T a, T b) {
  return a == b ? a + T(0.6931471805599453) : (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

/// An index that lies from `least` up to `extent`, with a negative one counted from the end. Any other raises the
/// flag and gives 0, so that nothing outside the tensor is touched.
__device__ __forceinline__ long long checked_index(long long index, long long least, long long extent,
                                                   const int* flag) {
  if (index >= least && index < extent) return index < 0 ? index + extent : index;
  atomicExch(const_cast<int*>(flag), 1);
  return 0;
}

/// How many of the first `count` indices pass a test that, once it has failed, fails for all later ones.
template <class Test>
__device__ long long count_passing(long long count, Test passes) {
  long long low = 0;
  while (low < count) {
    const long long middle = (low + count) / 2;
    if (passes(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

/// Combines the elements from `first` up to `end` of those that lie `stride` apart.
template <class Total, class T, class Combine>
__device__ Total fold(Total total, const T* data, long long stride, long long first, long long end, Combine combine) {
  for (long long i = first; i < end; ++i) total = combine(total, Total(load(data[i * stride])));
  return total;
}

template <int Bytes>
struct WordOf {
  using type = unsigned;
};

template <>
struct WordOf<8> {
  using type = unsigned long long;
};

/// These two take types of 4 or 8 bytes.
template <class T, class Combine>
__device__ void atomic_combine(T* address, T value, Combine combine) {
  using Word = typename WordOf<sizeof(T)>::type;
  Word* word = reinterpret_cast<Word*>(address);
  for (Word seen = 0;;) {
    T element;
    Word wanted;
    memcpy(&element, &seen, sizeof(T));
    element = combine(element, value);
    memcpy(&wanted, &element, sizeof(T));
    const Word found = atomicCAS(word, seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}

template <class T>
__device__ void atomic_add(T* address, T value) {
  if constexpr (is_whole<T>) {
    using Word = typename WordOf<sizeof(T)>::type;
    atomicAdd(reinterpret_cast<Word*>(address), Word(value));
  } else {
    atomicAdd(address, value);
  }
}

}  // namespace kiln
