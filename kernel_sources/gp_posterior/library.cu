// The kernels on either side of cuSOLVER and cuBLAS.
//
// With K = U^T U, one triangular solve turns the rows of [K_mn; y^T] into V = [K_mn; y^T] U^-1. The mean of test point
// m is then V_m . V_M, and its variance is the prior's less |V_m|^2, so no second solve is needed.
#include <kiln/warp.cuh>

#include "rbf.cuh"

constexpr int tile_size = 32;
constexpr int rows_per_thread = 8;

/// One tile of the covariances between `rows` points and `columns` points, with `diagonal` added where i = j.
template <class T, int D>
__device__ void covariance_tile(const T* row_points, int rows, int first_row, const T* column_points, int columns,
                                int column, Rbf<T> rbf, T diagonal, T* out) {
  T squares[rows_per_thread] = {};
#pragma unroll 4
  for (int d = 0; d < D; ++d) {
    const T coordinate = column_points[static_cast<long long>(column) * D + d];
    for (int r = 0; r < rows_per_thread; ++r) {
      const T difference = row_points[static_cast<long long>(min(first_row + r, rows - 1)) * D + d] - coordinate;
      squares[r] += difference * difference;
    }
  }
  for (int r = 0; r < rows_per_thread; ++r) {
    const long long row = first_row + r;
    if (row < rows) out[row * columns + column] = rbf(squares[r]) + (row == column ? diagonal : T(0));
  }
}

/// The upper triangle of K_nn + noise I, and [K_mn; y^T]. Blocks of 32 x 4 threads go along a row of tiles, then down
/// the first matrix and on down the second, then through the batch.
template <class T, int D>
__global__ void covariances(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test,
                            T* __restrict__ k, T* __restrict__ v, int n, int m, T noise, T lengthscale, T variance) {
  const unsigned across = (n + tile_size - 1) / tile_size;
  const unsigned down = across + (m + tile_size - 1) / tile_size;
  const long long entry = blockIdx.x / across / down;
  const unsigned tile_row = blockIdx.x / across % down;
  const unsigned tile_column = blockIdx.x % across;
  const int column = tile_column * tile_size + threadIdx.x;
  if (column >= n) return;

  const Rbf<T> rbf(variance, lengthscale);
  const T* train = x_train + entry * n * D;
  const int offset = threadIdx.y * rows_per_thread;
  if (tile_row <= tile_column) {
    covariance_tile<T, D>(train, n, tile_row * tile_size + offset, train, n, column, rbf, noise, k + entry * n * n);
  } else if (tile_row >= across) {
    T* rows = v + entry * (m + 1) * n;
    const int first_row = (tile_row - across) * tile_size + offset;
    covariance_tile<T, D>(x_test + entry * m * D, m, first_row, train, n, column, rbf, T(0), rows);
    if (first_row == 0) rows[static_cast<long long>(m) * n + column] = y_train[entry * n + column];
  }
}

/// A warp for each test point of each batch entry.
template <class T>
__global__ void mean_and_variance(const T* __restrict__ v, T* __restrict__ mean, T* __restrict__ var, long long batch,
                                  int n, int m, T variance, T min_variance) {
  const long long test = static_cast<long long>(blockIdx.x) * blockDim.y + threadIdx.y;
  if (test >= batch * m) return;
  const long long entry = test / m;
  const T* row = v + (test + entry) * n;
  const T* targets = v + (entry * (m + 1) + m) * n;

  T dot = 0, squares = 0;
  for (int i = threadIdx.x; i < n; i += kiln::warp_size) {
    dot += row[i] * targets[i];
    squares += row[i] * row[i];
  }
  dot = kiln::warp_sum(dot);
  squares = kiln::warp_sum(squares);
  if (threadIdx.x == 0) {
    mean[test] = dot;
    var[test] = posterior_variance(variance, squares, min_variance);
  }
}
