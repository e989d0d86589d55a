// A = L L^T for large matrices, by the tiles of kiln/tile_factor.cuh.
#include <kiln/tile_factor.cuh>

/// Clears a tile's mirror image, as far as that lies in fragments above the diagonal.
template <class T, int Width, class Work>
__device__ __forceinline__ void clear_above(T* l, int n, int first_row, int first_column) {
#pragma unroll 4
  for (int position = threadIdx.x * Width; position < Work::side * Work::side; position += Work::threads * Width) {
    const long long row = first_column + position / Work::side;
    const int column = first_row + position % Work::side;
    if (column < n && column / kiln::fragment_side > row / kiln::fragment_side)
      *reinterpret_cast<kiln::Vector<T, Width>*>(l + row * n + column) = {};
  }
}

/// Only the lower triangle of `a` is read. Rows are aligned to `Width` elements. `info` gets the first bad pivot, if
/// any.
template <class T, int Width, class Work = kiln::TileFactor<T>>
__global__ void __launch_bounds__(Work::Tile::block_threads, Work::Tile::blocks_per_sm)
    cholesky_tile(const T* __restrict__ a, T* __restrict__ l, int* info, int* counters, T* operands, T* diagonals,
                  int batch, int n) {
  const int tiles = kiln::ceil_div(n, Work::side);
  Work work({counters, operands, diagonals}, batch, tiles, tiles);
  if (work.load_operands()) return;

  a += static_cast<long long>(work.entry) * n * n;
  l += static_cast<long long>(work.entry) * n * n;
  const int first_row = work.row * Work::side, first_column = work.column * Work::side;
  const long long corner = static_cast<long long>(first_row) * n + first_column;
  const auto is_lower = [&](int i, int j) { return j - i <= first_row - first_column; };

  typename Work::Tile tile;
  tile.for_each([&](T& element, int i, int j) {
    if (i < n - first_row && is_lower(i, j)) element = (a + corner + i * n)[j];
  });
  // Those of the tile's rows, and then those of its columns.
  __shared__ alignas(16) T scales[2 * Work::side];
  const long long own = (threadIdx.x < Work::side ? first_row : first_column) + threadIdx.x % Work::side;
  scales[threadIdx.x] = kiln::row_scale(own < n ? a[own * n + own] : 1);
  Work::Group::sync();
  tile.for_each([&](T& element, int i, int j) { element = element * scales[i] * scales[Work::side + j]; });
  work.subtract_earlier_columns(tile);

  const T unscale[2] = {1 / scales[tile.own_row(0)], 1 / scales[tile.own_row(1)]};
  const auto store = [&](int panel, const kiln::Fragment<T>& fragment) {
    using Piece = kiln::Vector < T, Width<2 ? 1 : 2>;
#pragma unroll
    for (int k = 0; k < 8; k += Piece::size) {
      const int i = tile.own_row(k / 4), j = panel * kiln::fragment_side + fragment.column(k % 4);
      Piece piece;
#pragma unroll
      for (int e = 0; e < Piece::size; ++e)
        piece[e] = is_lower(i, j + e) ? fragment(k / 4, k % 4 + e) * unscale[k / 4] : 0;
      if (i < n - first_row && j < n - first_column) *reinterpret_cast<Piece*>(l + corner + i * n + j) = piece;
    }
  };
  const int bad_pivot = work.eliminate(tile, min(Work::side, n - first_column), store, store);
  kiln::keep_first_pivot(info + work.entry, bad_pivot, first_column);
  work.finish();
  clear_above<T, Width, Work>(l, n, first_row, first_column);
}
