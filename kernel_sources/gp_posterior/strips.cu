// The whole posterior in one launch, for a factor that fits a block's shared memory. A warp takes a strip of 16 rows,
// of K or of test points, and goes from left to right. It makes each fragment only when that is due, so it needs few
// registers, and that work hides behind the one warp that is factoring its diagonal.
#include "strips.cuh"

template <class T, int D, int Fragments, int TestWarps>
struct StripMemory {
  using Operand = typename kiln::Multiplicand<T>::Shared;

  kiln::FragmentFactor<T> diagonals[Fragments];
  kiln::ByColumn<T> weights[Fragments];
  ColumnPoints<T, D, Fragments> columns;
  Operand solved[Fragments > 1 ? (Fragments - 1) * (Fragments + 2 * TestWarps) / 2 : 1];

  /// The fragments of a warp's strip that later ones need: those left of the diagonal, and of the last panel.
  __device__ __forceinline__ Operand* strip(int warp) {
    return solved + (warp < Fragments ? warp * (warp - 1) : (Fragments - 1) * (2 * warp - Fragments)) / 2;
  }
};

/// `splits` blocks share a batch entry's test points, and each factors K for itself. `info` gets the first bad pivot.
template <class T, int D, int Fragments, int TestWarps, int BlocksPerSm,
          int Threads = (Fragments + TestWarps) * kiln::warp_size>
__global__ void __launch_bounds__(Threads, BlocksPerSm)
    posterior_strips(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test,
                     T* __restrict__ mean, T* __restrict__ var, int* __restrict__ info, int n, int m, unsigned splits,
                     T noise, T lengthscale, T variance, T min_variance) {
  extern __shared__ __align__(16) unsigned char strip_memory[];
  auto& memory = *reinterpret_cast<StripMemory<T, D, Fragments, TestWarps>*>(strip_memory);
  const long long entry = blockIdx.x / splits;
  const PointList<T, D> train{x_train + entry * n * D, n}, tests{x_test + entry * m * D, m};
  const ScaledPrior<T> prior(noise, lengthscale, variance);

  const int warp = kiln::warp_index();
  const bool is_test = warp >= Fragments;
  int first_row = (is_test ? (warp - Fragments) * splits + blockIdx.x % splits : warp) * kiln::fragment_side;
  RowPoints<T, D> rows(is_test ? tests : train, first_row, 0);
  const T target = y_train[entry * n + min(first_row + RowSums<T>::row(), n - 1)];
  memory.columns.load(train, 0, Threads);
  __syncthreads();

  const auto covariances = [&](int panel) {
    kiln::Fragment<T> k{};
    memory.columns.add_squares(k, panel, rows, 0);
    prior.apply(k, panel == warp);
    return k;
  };
  auto* const own = memory.strip(warp);
  kiln::Fragment<T> diagonal = covariances(min(warp, Fragments - 1));

  // Only the first test points go along with the factorisation. Further ones need no barriers.
#pragma unroll 1
  for (bool is_factoring = true;; is_factoring = false) {
    RowSums<T> sums;
    kiln::Fragment<T> l{};
#pragma unroll 1
    for (int panel = 0; panel < Fragments; ++panel) {
      if (warp == panel) {
        const int first = panel * kiln::fragment_side;
        kiln::keep_first_pivot(info + entry, memory.diagonals[panel].factor(diagonal, n - first), first);
      } else if (warp > panel) {
        l = covariances(panel);
#pragma unroll 1
        for (int k = 0; k < panel; ++k) l = kiln::Multiplicand<T>(own[k]).subtracted_from(l, memory.strip(panel)[k]);
      }
      if (is_factoring) __syncthreads();

      if (warp == panel) {
        if (panel > 0) sums.add(l, memory.weights[panel - 1]);
        sums.solve_weights(memory.diagonals[panel], target, memory.weights[panel]);
      } else if (warp > panel) {
        memory.diagonals[panel].solve(l);
        const kiln::Multiplicand<T> operand(l);
        if (panel + 1 < Fragments) operand.share(own[panel]);
        if (!is_test) diagonal = operand.subtracted_from(diagonal, own[panel]);
      }
      // The next diagonal is complete, so its warp goes straight on.
      if (warp == panel + 1 && !is_test) {
        kiln::FirstThreads<Threads>::arrive();
        continue;
      }
      if (is_factoring) kiln::FirstThreads<Threads>::sync();
      if (warp > panel) sums.add(l, memory.weights[panel]);
    }
    if (!is_test) return;

    const T weighted = sums.weighted(), explained = prior.unscaled(sums.squares());
    if (const int test = first_row + sums.row(); test < m && sums.writes()) {
      mean[entry * m + test] = weighted;
      var[entry * m + test] = posterior_variance(variance, explained, min_variance);
    }
    first_row += TestWarps * splits * kiln::fragment_side;
    if (first_row >= m) return;
    rows = {tests, first_row, 0};
  }
}
