#pragma once

#include <kiln/factor.cuh>

/// Carries y through a factorisation as one more column, which comes out as w = L^-1 y.
template <class T, int Rounds>
struct Targets {
  T* residuals;  ///< in shared memory and in whole panels: y, less what the columns so far account for
  int n;
  T own[Rounds];  ///< the same for this thread's rows; a row that starts from 0 ends as -(its row of L) . w
  kiln::PanelRow<T> w;

  /// Apart from `publish`, so that the wait for y can overlap the wait for the matrix.
  template <class OwnRows>
  __device__ __forceinline__ void load(const OwnRows& rows, const T* y) {
#pragma unroll
    for (int round = 0; round < Rounds; ++round)
      own[round] = rows[round] >= 0 && rows[round] < n ? y[rows[round]] : T(0);
  }

  template <class OwnRows>
  __device__ __forceinline__ void publish(const OwnRows& rows, int columns) const {
#pragma unroll
    for (int round = 0; round < Rounds; ++round) {
      if (rows[round] >= 0 && rows[round] < columns) residuals[rows[round]] = own[round];
    }
  }

  __device__ __forceinline__ void begin(int first, const kiln::DiagonalBlock<T>& block) {
    w = block.solve(*reinterpret_cast<const kiln::PanelRow<T>*>(residuals + first));
  }

  __device__ __forceinline__ void take(int round, int row, int first, const kiln::PanelRow<T>& l) {
    own[round] -= dot(l, w);
    if (row >= first + kiln::panel_width && row < n) residuals[row] = own[round];
  }
};

/// A sink for `kiln::factor` that stores a band's factor and its part of w, for the solves below it.
template <class T>
struct StoredFactor {
  Targets<T, 1> targets;
  T* own_row;  ///< gets 1 / L_kk on the diagonal, as `substitute` wants
  T* w;

  __device__ __forceinline__ void begin(int first, const kiln::DiagonalBlock<T>& block) { targets.begin(first, block); }

  __device__ __forceinline__ void take(int round, int row, int first, const kiln::DiagonalBlock<T>& block,
                                       kiln::PanelRow<T> values) {
    targets.take(round, row, first, values);
#pragma unroll
    for (int j = 0; j < kiln::panel_width; ++j) values[j] = row == first + j ? block.l[j][j] : values[j];
    if (row < targets.n) *reinterpret_cast<kiln::PanelRow<T>*>(own_row + first) = values;
    if (row == first) *reinterpret_cast<kiln::PanelRow<T>*>(w + first) = targets.w;
  }
};
