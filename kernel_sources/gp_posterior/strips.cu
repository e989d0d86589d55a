// The whole posterior in one launch, for a matrix that fits a block's registers. The first warps factor K, while the
// others each carry a strip of test points along. Then all of them go on to further test points.
#include "strips.cuh"

template <class T, int D, int Fragments>
struct StripMemory {
  PosteriorFactor<T, Fragments> factor;
  ColumnPoints<T, D, Fragments> columns;
};

/// `splits` blocks share a batch entry's test points, and each factors K for itself. `info` gets the first bad pivot.
template <class T, int D, int Fragments, int Warps, int BlocksPerSm>
__global__ void __launch_bounds__(Warps* kiln::warp_size, BlocksPerSm)
    posterior_strips(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test,
                     T* __restrict__ mean, T* __restrict__ var, int* __restrict__ info, int n, int m, unsigned splits,
                     T noise, T lengthscale, T variance, T min_variance) {
  extern __shared__ __align__(16) unsigned char strip_memory[];
  auto& memory = *reinterpret_cast<StripMemory<T, D, Fragments>*>(strip_memory);
  const long long entry = blockIdx.x / splits;
  const PointList<T, D> train{x_train + entry * n * D, n}, tests{x_test + entry * m * D, m};
  const ScaledPrior<T> prior(noise, lengthscale, variance);
  using Sums = RowSums<T, Fragments>;

  const int warp = kiln::warp_index();
  const int training_row = warp * kiln::fragment_side + Sums::row();
  const T target = training_row < n ? y_train[entry * n + training_row] : 0;
  memory.columns.load(train, 0, Warps * kiln::warp_size);
  __syncthreads();

#pragma unroll 1
  for (int own = warp;; own += Warps) {
    const bool is_factoring = own < Warps, is_test = own >= Fragments;
    const int first_row = (is_test ? (own - Fragments) * splits + blockIdx.x % splits : own) * kiln::fragment_side;
    if (!is_factoring && first_row >= m) return;

    kiln::Strip<T, Fragments> strip;
    memory.columns.add_squares(strip, own + 1, is_test ? tests : train, first_row, 0);
    prior.apply(strip, own);

    Sums sums(memory.factor);
    const int bad_pivot = memory.factor.template eliminate<kiln::WholeBlock>(
        strip, own, n, is_factoring, [&](int panel, const kiln::Fragment<T>&) { sums.solve_weights(panel, target); },
        [&](int panel, const kiln::Fragment<T>& l, const kiln::Multiplicand<T>&) { sums.add(panel, l); });
    kiln::keep_first_pivot(info + entry, bad_pivot, 0);

    const T weighted = sums.weighted(), explained = prior.unscaled(sums.squares());
    if (const int test = first_row + Sums::row(); is_test && test < m && Sums::writes()) {
      mean[entry * m + test] = weighted;
      var[entry * m + test] = posterior_variance(variance, explained, min_variance);
    }
  }
}
