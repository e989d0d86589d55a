// The whole posterior in one launch, with the matrix in registers.
//
// Factoring K = K_nn + noise I = L L^T with the rows of K_mn appended turns each such row into u = L^-1 k_m on the way.
// With w = L^-1 y, mean = u . w and var = variance - u . u, so both are summed as the panels go by, and there is no
// back substitution and no factor to store.
#include "covariances.cuh"
#include "targets.cuh"

template <class T, int Rounds>
struct Posterior {
  Targets<T, Rounds> targets;
  T explained[Rounds] = {};

  __device__ __forceinline__ void begin(int first, const kiln::DiagonalBlock<T>& block) { targets.begin(first, block); }

  __device__ __forceinline__ void take(int round, int row, int first, const kiln::DiagonalBlock<T>&,
                                       const kiln::PanelRow<T>& u) {
    targets.take(round, row, first, u);
    explained[round] += dot(u, u);
  }
};

/// A block takes one batch entry and Rows - n of its test points. `info` gets the first bad pivot, if any.
template <class T, int D, int Rows, int Columns, int Threads, int Depth, int BlocksPerSm>
__global__ void __launch_bounds__(Threads, BlocksPerSm)
    gp_posterior(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test,
                 T* __restrict__ mean, T* __restrict__ var, int* __restrict__ info, int n, int m,
                 unsigned blocks_per_entry, T noise, T lengthscale, T variance, T min_variance) {
  static_assert(sizeof(T) >= 4, "a factorisation needs float or double");
  __shared__ alignas(16) T residuals[Columns];
  const kiln::OwnRows<Rows, Threads> rows;
  const long long entry = blockIdx.x / blocks_per_entry;
  const int first_test = blockIdx.x % blocks_per_entry * (Rows - n);
  const int tests = min(m - first_test, Rows - n);
  const long long offset = entry * m + first_test;
  const Rbf<T> rbf(variance, lengthscale);

  Posterior<T, rows.rounds> posterior{{residuals, n}};
  posterior.targets.load(rows, y_train + entry * n);
  kiln::RegisterMatrix<T, Rows, Columns, Threads, Depth, true> k;
  build_covariances(k, Points<T, D>{x_train + entry * n * D, x_test + offset * D, n, tests}, 0, 0, rbf);
  k.add_to_diagonal(noise);
  posterior.targets.publish(rows, Columns);

  const int bad_pivot = kiln::factor(k, n, posterior);

#pragma unroll
  for (int round = 0; round < rows.rounds; ++round) {
    const int test = rows[round] - n;
    if (test < 0 || test >= tests) continue;
    mean[offset + test] = -posterior.targets.own[round];
    var[offset + test] = posterior_variance(variance, posterior.explained[round], min_variance);
  }
  if (bad_pivot != 0 && first_test == 0) info[entry] = bad_pivot;
}
