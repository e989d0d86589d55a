#pragma once

#include <kiln/math.cuh>
#include <kiln/vector.cuh>

namespace kiln {

/// L D L^T of the small block on the diagonal at the head of a panel of columns. Every thread works it out for itself,
/// which costs less than the barrier that sharing it would take.
template <class T, int Width>
struct Pivots {
  using Row = Vector<T, Width>;
  T l[Width][Width];  ///< below the diagonal only
  T inverse[Width];   ///< 1 / D
  int first_bad = 0;  ///< the first pivot that is not positive, counting from 1

  __device__ __forceinline__ explicit Pivots(const Row* block) {
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      Row row = block[i];
#pragma unroll
      for (int k = 0; k < i; ++k) {
        l[i][k] = row[k] * inverse[k];
#pragma unroll
        for (int j = k + 1; j <= i; ++j) row[j] -= row[k] * l[j][k];
      }
      inverse[i] = reciprocal(row[i]);
      if (first_bad == 0 && !(row[i] > 0)) first_bad = i + 1;
    }
  }

  /// L^-1 row: a row of the panel as it stands after the panel's own columns have been eliminated in turn.
  __device__ __forceinline__ Row eliminate(Row row) const {
#pragma unroll
    for (int j = 1; j < Width; ++j) {
#pragma unroll
      for (int k = 0; k < j; ++k) row[j] -= row[k] * l[j][k];
    }
    return row;
  }

  /// D^-1 row.
  __device__ __forceinline__ Row divide(Row row) const {
#pragma unroll
    for (int k = 0; k < Width; ++k) row[k] *= inverse[k];
    return row;
  }
};

/// from - a . b
template <class T, int Width>
__device__ __forceinline__ T subtract_dot(T from, const Vector<T, Width>& a, const Vector<T, Width>& b) {
#pragma unroll
  for (int k = 0; k < Width; ++k) from -= a[k] * b[k];
  return from;
}

}  // namespace kiln
