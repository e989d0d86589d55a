// The elimination of fused.cu for many problems that are too small to keep a warp busy. Each gets a few lanes, and each
// lane holds whole rows: of K as far as the diagonal, and then those of the test points.
#include <kiln/vector.cuh>
#include <kiln/warp.cuh>

#include "rbf.cuh"

/// What the lanes of one problem pass to each other. A warp's problems start in different banks.
template <class T, int D, int Order, int Lanes>
struct Exchange {
  kiln::Vector<T, 4> columns[2][Order / 4];  ///< in turns, so that a step needs only one barrier
  kiln::Vector<T, D % 4 == 0 ? 4 : 1> points[Order * D / (D % 4 == 0 ? 4 : 1)];
  T padding[(128 + Lanes * sizeof(T) - (sizeof(columns) + sizeof(points)) % 128) / sizeof(T)];
};

template <class Vectors>
__device__ __forceinline__ auto& element_of(Vectors& vectors, unsigned index) {
  return vectors[index / vectors[0].size][index % vectors[0].size];
}

/// In round r a lane has row r Lanes + lane. `Order` is n rounded up to whole rounds. `info` gets the first bad pivot.
template <class T, int D, int Order, int TestRounds, int Lanes, int Threads>
__global__ void __launch_bounds__(Threads)
    posterior_tiny(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test,
                   T* __restrict__ mean, T* __restrict__ var, int* __restrict__ info, long long batch, int n, int m,
                   T noise, T lengthscale, T variance, T min_variance) {
  constexpr int square = Order / Lanes, rounds = square + TestRounds;
  __shared__ Exchange<T, D, Order, Lanes> exchanges[Threads / Lanes];
  auto& exchange = exchanges[threadIdx.x / Lanes];
  const int lane = threadIdx.x % Lanes;
  // Spare lanes and rows repeat the last, so that whole warps stay together.
  const long long wanted = static_cast<long long>(blockIdx.x) * (Threads / Lanes) + threadIdx.x / Lanes;
  const long long entry = min(wanted, batch - 1);

  T points[rounds][D], residuals[rounds], explained[rounds] = {};
#pragma unroll
  for (int r = 0; r < rounds; ++r) {
    const bool is_test = r >= square;
    const int count = is_test ? m : n, row = (is_test ? r - square : r) * Lanes + lane;
    const long long point = entry * count + min(row, count - 1);
    residuals[r] = is_test ? 0 : y_train[point];
#pragma unroll
    for (int d = 0; d < D; ++d) {
      points[r][d] = (is_test ? x_test : x_train)[point * D + d];
      if (!is_test) element_of(exchange.points, row * D + d) = points[r][d];
    }
  }
  __syncwarp();

  const Rbf<T> rbf(variance, lengthscale);
  T rows[rounds][Order];
#pragma unroll
  for (int j = 0; j < Order; ++j) {
#pragma unroll
    for (int r = j / Lanes; r < rounds; ++r) {
      T distance = 0;
#pragma unroll
      for (int d = 0; d < D; ++d) {
        const T difference = points[r][d] - element_of(exchange.points, j * D + d);
        distance += difference * difference;
      }
      rows[r][j] = rbf(distance);
      if (r * Lanes + lane == j && r == j / Lanes) rows[r][j] += noise;
    }
  }

  int bad_pivot = 0;
#pragma unroll
  for (int j = 0; j < Order; ++j) {
    if (j > Order - Lanes && j >= n) break;
    auto& column = exchange.columns[j % 2];
#pragma unroll
    for (int r = j / Lanes; r < square; ++r) element_of(column, r * Lanes + lane) = rows[r][j];
    const T pivot = __shfl_sync(kiln::all_lanes, rows[j / Lanes][j], j % Lanes, Lanes);
    const T target = __shfl_sync(kiln::all_lanes, residuals[j / Lanes], j % Lanes, Lanes);
    const T inverse = kiln::reciprocal(pivot);
    if (bad_pivot == 0 && !(pivot > 0)) bad_pivot = j + 1;
    __syncwarp();
#pragma unroll
    for (int r = (j + 1) / Lanes; r < rounds; ++r) {
      const T multiplier = rows[r][j] * inverse;
#pragma unroll
      for (int k = j + 1; k < Order; ++k) {
        if (k / Lanes <= r) rows[r][k] -= multiplier * element_of(column, k);
      }
      residuals[r] -= multiplier * target;
      explained[r] += multiplier * rows[r][j];
    }
  }

  if (wanted != entry) return;
#pragma unroll
  for (int r = square; r < rounds; ++r) {
    const int test = (r - square) * Lanes + lane;
    if (test >= m) break;
    mean[entry * m + test] = -residuals[r];
    var[entry * m + test] = posterior_variance(variance, explained[r], min_variance);
  }
  if (bad_pivot != 0 && lane == 0) info[entry] = bad_pivot;
}
