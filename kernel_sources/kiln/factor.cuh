// A right-looking Cholesky factorisation of a matrix in registers. Rows below the square are carried along, and each
// such row r comes out as L^-1 r.
#pragma once

#include <kiln/register_matrix.cuh>

namespace kiln {

/// Which rows a thread solves for, one in each round. They are dealt from the bottom, so that as the rows above are
/// finished, whole warps drop out.
template <int Rows, int Threads>
struct OwnRows {
  static constexpr int rounds = ceil_div(Rows, Threads);
  // A warp is tied to one of the SM's four schedulers, so neighbouring blocks start the deal at different warps.
  const int last = Rows - 1 - static_cast<int>((threadIdx.x + blockIdx.x % 4 * warp_size) % Threads);

  /// Negative if there is none.
  __device__ __forceinline__ int operator[](int round) const { return last - round * Threads; }
};

/// Factors the first `order` columns; the rest must be finite. One thread gets the first pivot that is not positive,
/// counting from 1, and all others get 0.
///
/// For each panel, the threads that have a row in it call `sink.begin(first_column, block)`, and then
/// `sink.take(round, row, first_column, block, values)` with that row of the factor. Values above the diagonal mean
/// nothing. There is a barrier before each panel.
template <class Matrix, class Sink>
__device__ __forceinline__ int factor(Matrix& matrix, int order, Sink& sink) {
  using T = typename Matrix::Element;
  __shared__ Exchange<T, Matrix::rows> exchange;
  const OwnRows<Matrix::rows, Matrix::threads> own;
  int bad_pivot = 0;
  matrix.template publish<0>(exchange);

  for (int panel = 0;; ++panel) {
    const int first = panel * panel_width;
    __syncthreads();
    if (own[0] >= first) {
      // For each thread to factor this block for itself costs less than the barrier that sharing it would take.
      DiagonalBlock<T> block;
#pragma unroll
      for (int i = 0; i < panel_width; ++i) block.l[i] = exchange.pending[first + i];
      block.factor(order - first);
      sink.begin(first, block);
#pragma unroll
      for (int round = 0; round < own.rounds; ++round) {
        if (own[round] < first) break;
        const PanelRow<T> values = block.solve(exchange.pending[own[round]]);
        exchange.solved.put(own[round], values);
        sink.take(round, own[round], first, block, values);
      }
      if (__builtin_expect(block.may_have_failed(), 0)) {
        if (bad_pivot == 0 && block.first_bad() != 0) bad_pivot = first + block.first_bad();
      }
    }
    if (first + panel_width >= order) return own[0] == Matrix::rows - 1 ? bad_pivot : 0;
    __syncthreads();
    matrix.update(exchange, exchange.solved, panel + 1);
  }
}

}  // namespace kiln
