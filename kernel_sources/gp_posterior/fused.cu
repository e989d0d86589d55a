// The whole posterior in one launch, with the matrix in registers.
//
// Eliminating the columns of K = K_nn + noise I from
//
//     [ K    ]
//     [ K_mn ]
//     [ y^T  ]
//
// by a right-looking L D L^T turns each extra row r into L^-1 r on the way. With u = L^-1 k_m and w = L^-1 y,
// mean = u . D^-1 w and var = variance - u . D^-1 u, so both are summed as the columns go by, and there is no back
// substitution and no factor to store.
//
// A block is 16 x 16 threads, and a thread holds one element of each 16 x 16 tile, so all have equal work to the end.
// The chain from pivot to pivot sets the time, so a panel of four columns passes through shared memory for each
// barrier.
#include <kiln/pivots.cuh>

#include "rbf.cuh"

constexpr int side = 16;
constexpr int panel_width = 4;

template <class T, int N, int D, int ExtraTiles>
struct Elimination {
  static constexpr int tiles = kiln::ceil_div(N, side);
  static constexpr int row_tiles = tiles + ExtraTiles;
  static constexpr int rows = side * row_tiles;
  static constexpr int first_test = side * tiles;
  static constexpr int tests = side * ExtraTiles - 1;
  static constexpr int y_row = rows - 1;
  using Pivots = kiln::Pivots<T, panel_width>;
  using Row = typename Pivots::Row;

  struct Shared {
    Row panels[2][rows];  // in turns, so that one is filled while slower threads still read the other
    T points[D][rows];
    T y[first_test];
  };

  Shared& shared;
  const int row = threadIdx.x / side;
  const int column = threadIdx.x % side;
  T a[row_tiles][tiles] = {};  // a[i][j] is element (16 i + row, 16 j + column), for j <= i
  T minus_mean[ExtraTiles] = {};
  T minus_explained[ExtraTiles] = {};
  int bad_pivot = 0;

  __device__ __forceinline__ void load(const T* x_train, const T* y_train, const T* x_test, int test_count) {
#pragma unroll 4
    for (int i = threadIdx.x; i < rows * D; i += side * side) {
      const int test = i - first_test * D;
      shared.points[i % D][i / D] = i < N * D ? x_train[i] : test >= 0 && test < test_count * D ? x_test[test] : T(0);
    }
    for (int i = threadIdx.x; i < first_test; i += side * side) shared.y[i] = i < N ? y_train[i] : T(0);
    __syncthreads();
  }

  /// Calls `visit(i, j)` for each tile that is held.
  template <class Visit>
  __device__ __forceinline__ static void for_each_tile(Visit visit) {
#pragma unroll
    for (int j = 0; j < tiles; ++j) {
#pragma unroll
      for (int i = 0; i < row_tiles; ++i) {
        if (i >= j) visit(i, j);
      }
    }
  }

  /// K is padded to whole tiles with the identity, which changes no result.
  __device__ __forceinline__ void build(Rbf<T> rbf, T noise) {
#pragma unroll 1
    for (int d = 0; d < D; ++d) {
      for_each_tile([&](int i, int j) {
        const T difference = shared.points[d][side * i + row] - shared.points[d][side * j + column];
        a[i][j] += difference * difference;
      });
    }
    for_each_tile([&](int i, int j) {
      const bool on_diagonal = i == j && row == column;
      const bool padding =
          N % side != 0 && ((j == tiles - 1 && column >= N % side) || (i == tiles - 1 && row >= N % side));
      a[i][j] = padding ? T(on_diagonal) : on_diagonal ? rbf.variance + noise : rbf(a[i][j]);
      if (i == row_tiles - 1 && row == side - 1) a[i][j] = shared.y[side * j + column];
    });
  }

  /// Eliminates the columns of tile column `Stage` and of all that follow. The stage is a template argument because
  /// registers can only be indexed by constants.
  template <int Stage = 0>
  __device__ __forceinline__ void eliminate() {
    constexpr int columns = N - side * Stage < side ? N - side * Stage : side;
#pragma unroll 1
    for (int step = 0; step < kiln::ceil_div(columns, panel_width); ++step) {
      Row* panel = shared.panels[step % 2];
      if (column / panel_width == step) {
#pragma unroll
        for (int i = Stage; i < row_tiles; ++i) panel[side * i + row][column % panel_width] = a[i][Stage];
      }
      __syncthreads();
      update<Stage>(panel, side * Stage + panel_width * step);
    }
    if constexpr (Stage + 1 < tiles) eliminate<Stage + 1>();
  }

  /// Subtracts one panel's outer product. Elements that are already eliminated get it too, and are never read again.
  template <int Stage>
  __device__ __forceinline__ void update(const Row* panel, int first_column) {
    const Pivots pivots(panel + first_column);
    if (bad_pivot == 0 && pivots.first_bad != 0) bad_pivot = first_column + pivots.first_bad;

    Row left[row_tiles];
#pragma unroll
    for (int i = Stage; i < row_tiles; ++i) left[i] = pivots.eliminate(panel[side * i + row]);
#pragma unroll
    for (int j = Stage; j < tiles; ++j) {
      const Row right = pivots.divide(pivots.eliminate(panel[side * j + column]));
#pragma unroll
      for (int i = Stage; i < row_tiles; ++i) {
        if (i >= j) a[i][j] = kiln::subtract_dot(a[i][j], left[i], right);
      }
    }

    const Row weights = pivots.divide(pivots.eliminate(panel[y_row]));
#pragma unroll
    for (int e = 0; e < ExtraTiles; ++e) {
      const Row& u = left[tiles + e];
      minus_mean[e] = kiln::subtract_dot(minus_mean[e], u, weights);
      minus_explained[e] = kiln::subtract_dot(minus_explained[e], u, pivots.divide(u));
    }
  }

  __device__ __forceinline__ void store(Rbf<T> rbf, T* mean, T* var, int test_count) const {
#pragma unroll
    for (int e = 0; e < ExtraTiles; ++e) {
      const int test = side * e + row;
      if (column != 0 || test >= test_count) continue;
      mean[test] = -minus_mean[e];
      var[test] = rbf.posterior_variance(-minus_explained[e]);
    }
  }
};

/// A block takes one batch entry and 16 ExtraTiles - 1 of its test points. `info` gets the first bad pivot, if any.
template <class T, int N, int M, int D, int ExtraTiles>
__global__ void __launch_bounds__(side* side)
    gp_posterior(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test,
                 T* __restrict__ mean, T* __restrict__ var, int* __restrict__ info, T noise, T lengthscale,
                 T variance) {
  static_assert(sizeof(T) >= 4, "a factorisation needs float or double");
  static_assert(N >= 1 && M >= 1 && D >= 1, "there must be a training point, a test point and a coordinate");
  static_assert(ExtraTiles >= 1, "the test points and y need at least one row of tiles");
  using Work = Elimination<T, N, D, ExtraTiles>;
  __shared__ typename Work::Shared shared;

  constexpr int blocks_per_entry = kiln::ceil_div(M, Work::tests);
  const long long entry = blockIdx.x / blocks_per_entry;
  const int first_test = blockIdx.x % blocks_per_entry * Work::tests;
  const int test_count = min(M - first_test, Work::tests);
  const long long offset = entry * M + first_test;
  const Rbf<T> rbf(variance, lengthscale);

  Work work{shared};
  work.load(x_train + entry * N * D, y_train + entry * N, x_test + offset * D, test_count);
  work.build(rbf, noise);
  work.eliminate();
  work.store(rbf, mean + offset, var + offset, test_count);
  if (work.bad_pivot != 0 && threadIdx.x == 0 && first_test == 0) info[entry] = work.bad_pivot;
}
