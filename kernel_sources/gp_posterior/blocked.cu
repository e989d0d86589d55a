// The elimination of fused.cu for any size, spread over many blocks. For each band of columns, from column k:
//
//     [ A_11      ]    factor_diagonal    A_11 = L_11 L_11^T, and w_1 = L_11^-1 y_1
//     [ A_21 A_22 ]    solve_below        L_21 = A_21 L_11^-T, which adds to each row's L_21 w_1 and |L_21|^2
//                      update_trailing    A_22 -= L_21 L_21^T
//
// Updates are put off, as far as they can be, until a group of bands is done, so that A_22 makes fewer trips through
// memory. A is [K_nn + noise I; K_mn]. The first band's kernels make their tiles of it from the points, and the last
// band's L_21 is not needed again, so with a single band K_mn is never stored.
#include <kiln/product.cuh>
#include <kiln/substitute.cuh>

#include "covariances.cuh"
#include "targets.cuh"

/// A band is narrow enough to leave registers for the deepest updates.
template <class T>
constexpr int sweep_depth = 32 / sizeof(T);

/// A block for each batch entry. `z` holds w before column k, and what is left of y from there on.
template <class T, int D, int Band, int Threads>
__global__ void __launch_bounds__(Threads)
    factor_diagonal(const T* x_train, const T* y_train, T* a, long long entry_stride, int stride, T* z, int* info,
                    int n, int k, T noise, T lengthscale, T variance) {
  constexpr int rows = kiln::ceil_div(Band, Threads / kiln::panel_width) * (Threads / kiln::panel_width);
  static_assert(rows <= Threads, "each row of a band needs a thread");
  __shared__ alignas(16) T residuals[Band];
  const kiln::OwnRows<rows, Threads> own;
  const long long entry = blockIdx.x;
  const int order = min(Band, n - k);
  T* corner = a + entry * entry_stride + static_cast<long long>(k) * stride + k;
  T* w = z + entry * stride + k;

  StoredFactor<T> stored{{residuals, order}, corner + own[0] * stride, w};
  stored.targets.load(own, k == 0 ? y_train + entry * n : w);
  kiln::RegisterMatrix<T, rows, Band, Threads, sweep_depth<T>, true> tile;
  if (k == 0) {
    const T* train = x_train + entry * n * D;
    build_covariances(tile, Points<T, D>{train, train, n, 1}, 0, 0, Rbf<T>(variance, lengthscale));
    tile.add_to_diagonal(noise);
  } else {
    tile.for_each([&](T& element, int row, int column) {
      element = row < order && column <= row ? (corner + row * stride)[column] : T(0);
    });
  }
  stored.targets.publish(own, Band);

  const int bad_pivot = kiln::factor(tile, order, stored);
  if (bad_pivot != 0 && info[entry] == 0) info[entry] = k + bad_pivot;
}

/// A block for each Rows rows below the band's square. `mean` and `var` hold running sums until the last band.
template <class T, int D, int Band, int Rows, int Threads>
__global__ void __launch_bounds__(Threads)
    solve_below(const T* x_train, const T* y_train, const T* x_test, T* a, long long entry_stride, int stride, T* z,
                T* mean, T* var, int n, int m, int k, T lengthscale, T variance, T min_variance) {
  __shared__ alignas(16) T w[Band];
  const int order = min(Band, n - k);
  const bool is_last = k + order == n;
  const unsigned blocks_per_entry = kiln::ceil_div(n + m - k - order, Rows);
  const long long entry = blockIdx.x / blocks_per_entry;
  const int first_row = k + order + blockIdx.x % blocks_per_entry * Rows;
  const auto band_of = [&](long long row) { return a + entry * entry_stride + row * stride + k; };
  const Rbf<T> rbf(variance, lengthscale);
  z += entry * stride;
  const T weight = threadIdx.x < order ? z[k + threadIdx.x] : T(0);

  kiln::RegisterMatrix<T, Rows, Band, Threads, sweep_depth<T>, false> tile;
  if (k == 0) {
    build_covariances(tile, Points<T, D>{x_train + entry * n * D, x_test + entry * m * D, n, m}, first_row, 0, rbf);
  } else {
    tile.for_each([&](T& element, int row, int column) {
      element = column < order ? band_of(min(first_row + row, n + m - 1))[column] : T(0);
    });
  }
  if (threadIdx.x < Band) w[threadIdx.x] = weight;

  const int row = first_row + threadIdx.x;
  T* own_row = is_last || row >= n + m ? nullptr : band_of(row);
  T weighted = 0, squares = 0;
  kiln::substitute(tile, band_of(k), stride, order, [&](int first, const kiln::PanelRow<T>& l) {
    weighted += dot(l, *reinterpret_cast<const kiln::PanelRow<T>*>(w + first));
    squares += dot(l, l);
    if (own_row != nullptr) *reinterpret_cast<kiln::PanelRow<T>*>(own_row + first) = l;
  });

  if (threadIdx.x >= Rows || row >= n + m) return;
  if (row < n) {
    z[row] = (k == 0 ? y_train[entry * n + row] : z[row]) - weighted;
    return;
  }
  const long long test = entry * m + row - n;
  if (k > 0) weighted += mean[test], squares += var[test];
  mean[test] = weighted;
  var[test] = is_last ? posterior_variance(variance, squares, min_variance) : squares;
}

/// Subtracts the products of columns [start, end) from columns [end, stop). There is a block for each Side x Side tile,
/// and those above the diagonal have nothing to do.
template <class T, int D, int Side>
__global__ void __launch_bounds__(256, 2)
    update_trailing(const T* x_train, const T* x_test, T* a, long long entry_stride, int stride, int n, int m,
                    int start, int end, int stop, T noise, T lengthscale, T variance) {
  using Tile = kiln::ProductTile<T, Side, Side, Side / 16, Side / 16, 4096 / Side / sizeof(T)>;
  using Run = typename Tile::Run;
  using Factor = typename Tile::template Left<kiln::Along::depth, Run::size>;
  const unsigned across = kiln::ceil_div(stop - end, Side);
  const unsigned down = kiln::ceil_div(n + m - end, Side);
  const long long entry = blockIdx.x / across / down;
  const int first_row = end + blockIdx.x / across % down * Side;
  const int first_column = end + blockIdx.x % across * Side;
  if (first_column > first_row) return;

  const auto at = [&](long long row, int column) { return a + entry * entry_stride + row * stride + column; };
  T* corner = at(first_row, first_column);
  const auto exists = [&](int row, int column) { return row < n + m - first_row && column < stop - first_column; };
  const auto stored = [&](int row, int column) { return reinterpret_cast<Run*>(corner + row * stride + column); };

  Tile tile;
  if (start == 0) {
    build_covariances(tile, Points<T, D>{x_train + entry * n * D, x_test + entry * m * D, n, m}, first_row,
                      first_column, Rbf<T>(variance, lengthscale));
    if (first_row == first_column) {
      tile.for_each([&](T& element, int row, int column) { element += row == column ? noise : T(0); });
    }
  } else {
    tile.for_each_run([&](Run& run, int row, int column) {
      if (exists(row, column)) run = *stored(row, column);
    });
  }
  tile.template accumulate<-1>(Factor(at(first_row, start), stride, n + m - first_row),
                               Factor(at(first_column, start), stride, n + m - first_column), end - start);
  tile.for_each_run([&](const Run& run, int row, int column) {
    if (exists(row, column)) *stored(row, column) = run;
  });
}
