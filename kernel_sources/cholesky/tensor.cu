// A = L L^T for large matrices, by the tiles of kiln/tile_factor.cuh.
#include <kiln/tile_factor.cuh>

using kiln::tile_side;
using kiln::TileFactor;

/// Puts L_jj in the staging tile, and a copy for the solves below it in memory.
struct DiagonalTile {
  float* copy;

  __device__ __forceinline__ void begin(int, const kiln::DiagonalBlock<float>&) const {}

  __device__ __forceinline__ void take(int, int row, int first, const kiln::DiagonalBlock<float>& block, kiln::PanelRow<float> values) const {
    reinterpret_cast<kiln::PanelRow<float>&>(TileFactor::staging()[row][first]) = values;
#pragma unroll
    for (int j = 0; j < kiln::panel_width; ++j) values[j] = row == first + j ? block.l[j][j] : values[j];
    *reinterpret_cast<kiln::PanelRow<float>*>(copy + row * tile_side + first) = values;
  }
};

/// Writes the staging tile, and the zeros of its mirror image, `Width` elements at a time.
template <int Width>
__device__ __forceinline__ void store_tile(float* l, int n, int first_row, int first_column) {
  using Piece = kiln::Vector<float, Width>;
  const auto at = [&](long long row, int column) { return reinterpret_cast<Piece*>(l + row * n + column); };
#pragma unroll 4
  for (int position = threadIdx.x * Width; position < tile_side * tile_side; position += TileFactor::threads * Width) {
    const int i = position / tile_side, j = position % tile_side;
    Piece piece = reinterpret_cast<const Piece&>(TileFactor::staging()[i][j]);
#pragma unroll
    for (int k = 0; k < Width; ++k) piece[k] = first_column + j + k <= first_row + i ? piece[k] : 0;
    if (first_row + i < n && first_column + j < n) *at(first_row + i, first_column + j) = piece;
    if (first_row > first_column && first_row + j < n) *at(first_column + i, first_row + j) = {};
  }
}

/// Only the lower triangle of `a` is read. `info` gets the first bad pivot, if any.
template <int Width>
__global__ void __launch_bounds__(kiln::SplitTile::block_threads, 1)
    cholesky_tile(const float* __restrict__ a, float* __restrict__ l, int* info, int* counters, float* parts, float* diagonals, int batch, int n) {
  const int tiles = kiln::ceil_div(n, tile_side);
  TileFactor work({counters, reinterpret_cast<kiln::SplitSlice*>(parts), diagonals}, batch, tiles, tiles);
  const long long offset = static_cast<long long>(work.entry) * n * n;
  work.set_diagonal([&](long long i) { return i < n ? a[offset + i * n + i] : 1; });
  if (work.load_operands()) return;

  const int first_row = work.row * tile_side, first_column = work.column * tile_side;
  const float* corner = a + offset + static_cast<long long>(first_row) * n + first_column;
  kiln::SplitTile tile;
  tile.for_each([&](float& element, int i, int j) {
    if (i < n - first_row && j - i <= first_row - first_column) element = (corner + i * n)[j];
  });
  work.subtract_earlier_columns(tile);

  const int order = min(tile_side, n - first_column);
  if (work.row == work.column) {
    DiagonalTile sink{work.diagonal_tile()};
    const int bad_pivot = work.factor(order, sink);
    if (bad_pivot != 0) atomicCAS(info + work.entry, 0, first_column + bad_pivot);
  } else {
    work.solve(order, [] {}, [](int first, const kiln::PanelRow<float>& values) {
      reinterpret_cast<kiln::PanelRow<float>&>(TileFactor::staging()[threadIdx.x][first]) = values;
    });
  }
  work.finish();
  store_tile<Width>(l + offset, n, first_row, first_column);
}
