// A = L L^T for large matrices, by the tiles of kiln/tile_factor.cuh.
#include <kiln/tile_factor.cuh>

/// Puts L_jj in the staging tile, and a copy for the solves below it in memory.
template <class T>
struct DiagonalTile {
  using Work = kiln::TileFactor<T>;
  T* copy;

  __device__ __forceinline__ void begin(int, const kiln::DiagonalBlock<T>&) const {}

  __device__ __forceinline__ void take(int, int row, int first, const kiln::DiagonalBlock<T>& block,
                                       kiln::PanelRow<T> values) const {
    Work::staged_panel(row, first) = values;
#pragma unroll
    for (int j = 0; j < kiln::panel_width; ++j) values[j] = row == first + j ? block.l[j][j] : values[j];
    *reinterpret_cast<kiln::PanelRow<T>*>(copy + row * Work::side + first) = values;
  }
};

/// Writes the staging tile, and the zeros of its mirror image, `Width` elements at a time.
template <class T, int Width>
__device__ __forceinline__ void store_tile(T* l, int n, int first_row, int first_column) {
  using Work = kiln::TileFactor<T>;
  using Piece = kiln::Vector<T, Width>;
  const auto at = [&](long long row, int column) { return reinterpret_cast<Piece*>(l + row * n + column); };
#pragma unroll 4
  for (int position = threadIdx.x * Width; position < Work::side * Work::side; position += Work::threads * Width) {
    const int i = position / Work::side, j = position % Work::side;
    Piece piece = reinterpret_cast<const Piece&>(Work::staging()[i][j]);
#pragma unroll
    for (int k = 0; k < Width; ++k) piece[k] = first_column + j + k <= first_row + i ? piece[k] : 0;
    if (first_row + i < n && first_column + j < n) *at(first_row + i, first_column + j) = piece;
    if (first_row > first_column && first_row + j < n) *at(first_column + i, first_row + j) = {};
  }
}

/// Only the lower triangle of `a` is read. `info` gets the first bad pivot, if any.
template <class T, int Width, class Work = kiln::TileFactor<T>>
__global__ void __launch_bounds__(Work::Tile::block_threads, Work::Tile::blocks_per_sm)
    cholesky_tile(const T* __restrict__ a, T* __restrict__ l, int* info, int* counters, T* operands, T* diagonals,
                  int batch, int n) {
  const int tiles = kiln::ceil_div(n, Work::side);
  Work work({counters, operands, diagonals}, batch, tiles, tiles);
  if (work.load_operands()) return;

  const long long offset = static_cast<long long>(work.entry) * n * n;
  const int first_row = work.row * Work::side, first_column = work.column * Work::side;
  const T* corner = a + offset + static_cast<long long>(first_row) * n + first_column;
  typename Work::Tile tile;
  tile.for_each([&](T& element, int i, int j) {
    if (i < n - first_row && j - i <= first_row - first_column) element = (corner + i * n)[j];
  });
  work.set_diagonal([&](long long i) { return i < n ? a[offset + i * n + i] : 1; });
  work.subtract_earlier_columns(tile);

  const int order = min(Work::side, n - first_column);
  if (work.row == work.column) {
    DiagonalTile<T> sink{work.diagonal_tile()};
    const int bad_pivot = work.factor(order, sink);
    if (bad_pivot != 0) atomicCAS(info + work.entry, 0, first_column + bad_pivot);
  } else {
    work.solve(order, [] {});
  }
  work.finish();
  store_tile<T, Width>(l + offset, n, first_row, first_column);
}
