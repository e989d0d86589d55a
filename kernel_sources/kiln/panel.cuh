// A panel is the eight columns of a matrix that are eliminated together.
#pragma once

#include <kiln/math.cuh>
#include <kiln/shared.cuh>

namespace kiln {

constexpr int panel_width = 8;

template <class T>
using PanelRow = Vector<T, panel_width>;

/// A panel in shared memory. Its rows are cut into 16-byte parts, so that neighbouring rows lie in different banks.
template <class T, int Rows>
class Panel {
 public:
  __device__ __forceinline__ void put(int row, const PanelRow<T>& values) {
#pragma unroll
    for (int p = 0; p < parts; ++p) {
      Part piece;
#pragma unroll
      for (int k = 0; k < Part::size; ++k) piece[k] = values[p * Part::size + k];
      parts_[p][row] = piece;
    }
  }

  /// `Count` columns of a row, from a multiple of that count.
  template <int Count>
  __device__ __forceinline__ Vector<T, Count> get(int row, unsigned first) const {
    constexpr int width = Count < Part::size ? Count : Part::size;
    const T* start = &parts_[first / Part::size][row][Count < Part::size ? first % Part::size : 0];
    Vector<T, Count> values;
#pragma unroll
    for (int p = 0; p < Count / width; ++p) {
      const auto piece = load_shared_now<width>(start + p * Rows * Part::size);
#pragma unroll
      for (int k = 0; k < width; ++k) values[p * width + k] = piece[k];
    }
    return values;
  }

 private:
  using Part = Vector<T>;
  static constexpr int parts = panel_width / Part::size;
  Part parts_[parts][Rows];
};

/// The factor of the block on the diagonal at the head of a panel. Every thread that needs it has its own copy.
template <class T>
struct DiagonalBlock {
  PanelRow<T> l[panel_width];  ///< with 1 / L_kk on the diagonal, and nothing of use above it

  /// Factors the first `width` columns in place, and makes the rest zero.
  __device__ __forceinline__ void factor(int width) {
#pragma unroll
    for (int k = 0; k < panel_width; ++k) {
      const T scale = reciprocal_sqrt(l[k][k]);
      l[k][k] = k < width ? scale : T(0);
#pragma unroll
      for (int i = k + 1; i < panel_width; ++i) {
        l[i][k] *= l[k][k];
#pragma unroll
        for (int j = k + 1; j <= i; ++j) l[i][j] -= l[i][k] * l[j][k];
      }
    }
  }

  /// A pivot that is not positive leaves NaN or infinity in all that is worked out after it.
  __device__ __forceinline__ bool may_have_failed() const {
    const PanelRow<T>& last = l[panel_width - 1];
    return !(fabs(last[panel_width - 2]) + last[panel_width - 1] < T(INFINITY));
  }

  /// The first pivot that was not positive, counting from 1, or else 0.
  __device__ __forceinline__ int first_bad() const {
    int found = 0;
#pragma unroll
    for (int k = panel_width; k > 0; --k) found = l[k - 1][k - 1] < T(INFINITY) ? found : k;
    return found;
  }

  /// L^-1 row.
  __device__ __forceinline__ PanelRow<T> solve(PanelRow<T> row) const {
#pragma unroll
    for (int k = 0; k < panel_width; ++k) {
      row[k] *= l[k][k];
#pragma unroll
      for (int j = k + 1; j < panel_width; ++j) row[j] -= row[k] * l[j][k];
    }
    return row;
  }
};

/// a . b
template <class T, int Width>
__device__ __forceinline__ T dot(const Vector<T, Width>& a, const Vector<T, Width>& b) {
  T sum = a[0] * b[0];
#pragma unroll
  for (int k = 1; k < Width; ++k) sum += a[k] * b[k];
  return sum;
}

}  // namespace kiln
