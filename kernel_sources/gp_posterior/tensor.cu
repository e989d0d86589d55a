// The elimination of fused.cu for large problems, by the tiles of kiln/tile_factor.cuh. The rows of K_mn start a new
// tile under K_nn + noise I. Each tile makes its covariances from the points, so K is never stored.
#include <kiln/tile_factor.cuh>

#include "rbf.cuh"
#include "targets.cuh"

/// The points of a tile's rows or columns. Beyond the last, that one is repeated, so that spare elements are finite.
template <class T, int D>
struct TilePoints {
  using Piece = kiln::Vector<T, D % kiln::Vector<T>::size == 0 ? kiln::Vector<T>::size : 1>;

  const T* first;
  int count;

  __device__ __forceinline__ Piece operator()(int i, int d) const {
    return *reinterpret_cast<const Piece*>(first + min(i, count - 1) * D + d);
  }
};

template <class Tile, class T, int D>
__device__ __forceinline__ void add_covariances(Tile& tile, TilePoints<T, D> rows, TilePoints<T, D> columns,
                                                Rbf<T> rbf) {
  using Piece = typename TilePoints<T, D>::Piece;
#pragma unroll 1
  for (int d = 0; d < D; d += Piece::size) {
    tile.for_each([&](T& square, int i, int j) {
      const Piece p = rows(i, d), q = columns(j, d);
#pragma unroll
      for (int k = 0; k < Piece::size; ++k) square += (p[k] - q[k]) * (p[k] - q[k]);
    });
  }
  tile.for_each([&](T& element, int, int) { element = rbf(element); });
}

/// `z` holds w = L^-1 y for the finished columns, and what is left of y for the others. `mean` and `var` hold running
/// sums until the last column.
template <class T, int D, class Work = kiln::TileFactor<T>>
__global__ void __launch_bounds__(Work::Tile::block_threads, Work::Tile::blocks_per_sm)
    posterior_tile(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test, T* mean,
                   T* var, int* info, int* counters, T* operands, T* diagonals, T* z, int batch, int n, int m, T noise,
                   T lengthscale, T variance) {
  const int tiles = kiln::ceil_div(n, Work::side);
  Work work({counters, operands, diagonals}, batch, tiles + kiln::ceil_div(m, Work::side), tiles);
  if (work.load_operands()) return;
  work.set_diagonal([&](int) { return fabs(variance) + fabs(noise); });

  const long long entry = work.entry;
  const bool is_test = work.row >= tiles;
  const int first_row = (is_test ? work.row - tiles : work.row) * Work::side, first_column = work.column * Work::side;
  const int rows = (is_test ? m : n) - first_row, order = min(Work::side, n - first_column);
  const long long first_point = entry * (is_test ? m : n) + first_row;
  const Rbf<T> rbf(variance, lengthscale);
  typename Work::Tile tile;
  add_covariances<typename Work::Tile, T, D>(tile, {(is_test ? x_test : x_train) + first_point * D, rows},
                                             {x_train + (entry * n + first_column) * D, order}, rbf);
  if (work.row == work.column) tile.for_each([&](T& element, int i, int j) { element += i == j ? noise : 0; });
  work.subtract_earlier_columns(tile);

  __shared__ alignas(16) T w[Work::side];
  z += entry * tiles * Work::side;
  const T* residuals = work.column == 0 ? y_train + entry * n : z;
  if (work.row == work.column) {
    const kiln::OwnRows<Work::side, Work::threads> own;
    StoredFactor<T> stored{{w, order}, work.diagonal_tile() + own[0] * Work::side, z + first_column};
    stored.targets.load(own, residuals + first_column);
    stored.targets.publish(own, Work::side);
    const int bad_pivot = work.factor(order, stored);
    if (bad_pivot != 0) atomicCAS(info + entry, 0, first_column + bad_pivot);
    return work.finish();
  }

  const int own = threadIdx.x;
  const bool has_row = own < min(rows, Work::side);
  const long long test = first_point + own;
  T weighted = 0, squares = 0, mean_so_far = 0, explained = 0, residual = 0;
  if (has_row && !is_test) residual = residuals[first_row + own];
  if (has_row && is_test && work.column > 0) mean_so_far = mean[test], explained = var[test];
  const auto load_weights = [&] {
    if (own < Work::side) w[own] = own < order ? z[first_column + own] : 0;
  };
  work.solve(order, load_weights);
#pragma unroll 4
  for (int first = 0; has_row && first < order; first += kiln::panel_width) {
    const kiln::PanelRow<T> l = Work::staged_panel(own, first);
    weighted += dot(l, *reinterpret_cast<const kiln::PanelRow<T>*>(w + first));
    squares += dot(l, l);
  }
  if (has_row && !is_test) z[first_row + own] = residual - weighted;
  if (has_row && is_test) {
    mean[test] = mean_so_far + weighted;
    var[test] = work.column + 1 == tiles ? rbf.posterior_variance(explained + squares) : explained + squares;
  }
  work.finish();
}
