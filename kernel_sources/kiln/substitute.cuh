// Forward substitution on rows in registers: each row r becomes L^-1 r. Multiplying by an inverse of L would be
// simpler, and would lose accuracy in proportion to its condition number.
#pragma once

#include <kiln/register_matrix.cuh>

namespace kiln {

/// `factor` is L, of this `order`, with 1 / L_kk on its diagonal and with rows that are whole, aligned panels. Columns
/// of `matrix` beyond the order must be finite.
///
/// Thread i calls `take(first_column, values)` with each panel of row i in turn.
template <class Matrix, class T, class Take>
__device__ __forceinline__ void substitute(Matrix& matrix, const T* factor, int stride, int order, Take take) {
  static_assert(Matrix::rows <= Matrix::threads && Matrix::columns <= Matrix::threads,
                "each row and each column needs a thread");
  __shared__ struct {
    Exchange<T, Matrix::rows> exchange;
    Panel<T, Matrix::columns> factors[2];  // in turns, so that one is filled while slower threads still read the other
  } shared;

  const int own = threadIdx.x;
  const auto* factor_row = reinterpret_cast<const PanelRow<T>*>(factor + own * stride);
  PanelRow<T> upcoming = {};
  if (own < order) upcoming = factor_row[0];
  matrix.template publish<0>(shared.exchange);

  for (int panel = 0;; ++panel) {
    const int first = panel * panel_width;
    auto& l = shared.factors[panel % 2];
    if (own < Matrix::columns) l.put(own, upcoming);
    if (own >= first + panel_width && own < order) upcoming = factor_row[panel + 1];
    __syncthreads();
    if (own < Matrix::rows) {
      DiagonalBlock<T> block;
#pragma unroll
      for (int i = 0; i < panel_width / 2; ++i) {
        reinterpret_cast<Vector<T, panel_width / 2>&>(block.l[i]) = l.template get<panel_width / 2>(first + i, 0);
      }
#pragma unroll
      for (int i = panel_width / 2; i < panel_width; ++i) block.l[i] = l.template get<panel_width>(first + i, 0);
      const PanelRow<T> values = block.solve(shared.exchange.pending[own]);
      shared.exchange.solved.put(own, values);
      take(first, values);
    }
    if (first + panel_width >= order) return;
    __syncthreads();
    matrix.update(shared.exchange, l, panel + 1);
  }
}

}  // namespace kiln
