// The elimination of fused.cu for large problems, by the tiles of kiln/tile_factor.cuh. The rows of K_mn start a new
// tile under K_nn + noise I. Each tile makes its covariances from the points, so K is never stored.
#include <kiln/tile_factor.cuh>

#include "rbf.cuh"
#include "targets.cuh"

using kiln::tile_side;

/// The points of a tile's rows or columns. Beyond the last, that one is repeated, so that spare elements are finite.
template <int D>
struct TilePoints {
  using Piece = kiln::Vector<float, D % 4 == 0 ? 4 : 1>;

  const float* first;
  int count;

  __device__ __forceinline__ Piece operator()(int i, int d) const {
    return *reinterpret_cast<const Piece*>(first + min(i, count - 1) * D + d);
  }
};

template <int D>
__device__ __forceinline__ void add_covariances(kiln::SplitTile& tile, TilePoints<D> rows, TilePoints<D> columns, Rbf<float> rbf) {
  using Piece = typename TilePoints<D>::Piece;
#pragma unroll 1
  for (int d = 0; d < D; d += Piece::size) {
    tile.for_each([&](float& square, int i, int j) {
      const Piece p = rows(i, d), q = columns(j, d);
#pragma unroll
      for (int k = 0; k < Piece::size; ++k) square += (p[k] - q[k]) * (p[k] - q[k]);
    });
  }
  tile.for_each([&](float& element, int, int) { element = rbf(element); });
}

/// `z` holds w = L^-1 y for the finished columns, and what is left of y for the others. `mean` and `var` hold running
/// sums until the last column.
template <int D>
__global__ void __launch_bounds__(kiln::SplitTile::block_threads, 1)
    posterior_tile(const float* __restrict__ x_train, const float* __restrict__ y_train, const float* __restrict__ x_test, float* mean, float* var, int* info,
                   int* counters, float* parts, float* diagonals, float* z, int batch, int n, int m, float noise, float lengthscale, float variance) {
  const int tiles = kiln::ceil_div(n, tile_side);
  kiln::TileFactor work({counters, reinterpret_cast<kiln::SplitSlice*>(parts), diagonals}, batch, tiles + kiln::ceil_div(m, tile_side), tiles);
  work.set_diagonal([&](int) { return fabsf(variance) + fabsf(noise); });
  if (work.load_operands()) return;

  const long long entry = work.entry;
  const bool is_test = work.row >= tiles;
  const int first_row = (is_test ? work.row - tiles : work.row) * tile_side, first_column = work.column * tile_side;
  const int rows = (is_test ? m : n) - first_row, order = min(tile_side, n - first_column);
  const long long first_point = entry * (is_test ? m : n) + first_row;
  const Rbf<float> rbf(variance, lengthscale);
  kiln::SplitTile tile;
  add_covariances<D>(tile, {(is_test ? x_test : x_train) + first_point * D, rows}, {x_train + (entry * n + first_column) * D, order}, rbf);
  if (work.row == work.column) tile.for_each([&](float& element, int i, int j) { element += i == j ? noise : 0; });
  work.subtract_earlier_columns(tile);

  __shared__ alignas(16) float w[tile_side];
  z += entry * tiles * tile_side;
  const float* residuals = work.column == 0 ? y_train + entry * n : z;
  if (work.row == work.column) {
    const kiln::OwnRows<tile_side, kiln::TileFactor::threads> own;
    StoredFactor<float> stored{{w, order}, work.diagonal_tile() + own[0] * tile_side, z + first_column};
    stored.targets.load(own, residuals + first_column);
    stored.targets.publish(own, tile_side);
    const int bad_pivot = work.factor(order, stored);
    if (bad_pivot != 0) atomicCAS(info + entry, 0, first_column + bad_pivot);
    return work.finish();
  }

  const int own = threadIdx.x;
  const bool has_row = own < min(rows, tile_side);
  const long long test = first_point + own;
  float weighted = 0, squares = 0, mean_so_far = 0, explained = 0, residual = 0;
  if (has_row && !is_test) residual = residuals[first_row + own];
  if (has_row && is_test && work.column > 0) mean_so_far = mean[test], explained = var[test];
  const auto load_weights = [&] {
    if (own < tile_side) w[own] = own < order ? z[first_column + own] : 0;
  };
  work.solve(order, load_weights, [&](int first, const kiln::PanelRow<float>& l) {
    weighted += dot(l, *reinterpret_cast<const kiln::PanelRow<float>*>(w + first));
    squares += dot(l, l);
  });
  if (has_row && !is_test) z[first_row + own] = residual - weighted;
  if (has_row && is_test) {
    mean[test] = mean_so_far + weighted;
    var[test] = work.column + 1 == tiles ? rbf.posterior_variance(explained + squares) : explained + squares;
  }
  work.finish();
}
