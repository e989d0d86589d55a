// The posterior for large problems, by the tiles of kiln/tile_factor.cuh. The rows of K_mn start a new tile under
// K_nn + noise I. Each tile makes its covariances from the points, so K is never stored.
#include <kiln/tile_factor.cuh>

#include "strips.cuh"

template <class T, int Fragments>
struct PosteriorFactor : kiln::StripFactor<T, Fragments> {
  kiln::ByColumn<T> weights[Fragments];
};

template <class Work, class T, int D>
__device__ __forceinline__ void add_squares(typename Work::Tile& tile, PointList<T, D> rows, PointList<T, D> columns) {
  constexpr int depth = D < 16 ? D : 16, step = depth % 4 == 0 ? 4 : depth < 4 ? depth : 1;
  __shared__ ColumnPoints<T, depth, Work::fragments> staged;
#pragma unroll 1
  for (int first = 0; first < D; first += depth) {
    if (first > 0) Work::Group::sync();
    staged.template load<Work::threads>(columns, first);
    Work::Group::sync();
#pragma unroll 1
    for (int d = 0; d < depth; d += step) {
      const RowPoints<T, step> own(rows, kiln::warp_index() * kiln::fragment_side, first + d);
      tile.for_first(Work::fragments,
                     [&](kiln::Fragment<T>& fragment, int f) { staged.add_squares(fragment, f, own, d); });
    }
  }
}

/// `residuals` holds what is left of y after the finished columns. `mean` and `var` hold running sums until the last
/// column.
template <class T, int D, class Work = kiln::TileFactor<T, PosteriorFactor>>
__global__ void __launch_bounds__(Work::Tile::block_threads, Work::Tile::blocks_per_sm)
    posterior_tile(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test, T* mean,
                   T* var, int* info, int* counters, T* operands, T* diagonals, T* residuals, int batch, int n, int m,
                   T noise, T lengthscale, T variance, T min_variance) {
  const int tiles = kiln::ceil_div(n, Work::side);
  Work work({counters, operands, diagonals}, batch, tiles + kiln::ceil_div(m, Work::side), tiles);
  if (work.load_operands()) return;

  const long long entry = work.entry;
  const bool is_test = work.row >= tiles, is_diagonal = work.row == work.column;
  const int first_row = (is_test ? work.row - tiles : work.row) * Work::side, first_column = work.column * Work::side;
  const int rows = (is_test ? m : n) - first_row, order = min(Work::side, n - first_column);
  const long long first_point = entry * (is_test ? m : n) + first_row;
  const int warp = kiln::warp_index();
  const ScaledPrior<T> prior(noise, lengthscale, variance);

  typename Work::Tile tile;
  add_squares<Work, T, D>(tile, {(is_test ? x_test : x_train) + first_point * D, rows},
                          {x_train + (entry * n + first_column) * D, order});
  tile.for_first(is_diagonal ? warp + 1 : Work::fragments,
                 [&](kiln::Fragment<T>& fragment, int f) { prior.apply(fragment, is_diagonal && f == warp); });
  work.subtract_earlier_columns(tile);

  RowSums<T> sums;
  auto& factor = Work::factor();
  const int own_row = warp * kiln::fragment_side + sums.row();
  const long long point = first_point + own_row;
  const bool has_row = own_row < rows && sums.writes();
  T target = 0, mean_so_far = 0, explained = 0;
  if (has_row && !is_test) target = (work.column == 0 ? y_train : residuals)[point];
  if (has_row && is_test && work.column > 0) mean_so_far = mean[point], explained = var[point];

  const int bad_pivot = work.eliminate(
      tile, order,
      [&](int panel, const kiln::Fragment<T>&) {
        sums.solve_weights(factor.diagonals[panel], target, factor.weights[panel]);
      },
      [&](int panel, const kiln::Fragment<T>& l) { sums.add(l, factor.weights[panel]); });
  kiln::keep_first_pivot(info + entry, bad_pivot, first_column);

  const T weighted = sums.weighted();
  explained += prior.unscaled(sums.squares());
  if (has_row && !is_test) residuals[point] = target - weighted;
  if (has_row && is_test) {
    mean[point] = mean_so_far + weighted;
    var[point] = work.column + 1 == tiles ? posterior_variance(variance, explained, min_variance) : explained;
  }
  work.finish();
}
