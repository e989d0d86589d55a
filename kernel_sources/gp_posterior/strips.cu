// The whole posterior in one launch, for a factor that fits a block's shared memory. A warp takes a strip of 16 rows,
// of K or of test points, and goes from left to right. It makes each fragment only when that is due, so it needs few
// registers. It waits only for the strips of K above its own, so most work hides behind the chain of diagonals.
#include "strips.cuh"

template <class T, int D, int Fragments, int TestWarps>
struct StripMemory {
  using Operand = typename kiln::Multiplicand<T>::Shared;

  kiln::FragmentFactor<T> diagonals[Fragments];
  kiln::ByColumn<T> weights[Fragments];
  ColumnPoints<T, D, Fragments> columns;
  Operand solved[Fragments > 1 ? (Fragments - 1) * (Fragments + 2 * TestWarps) / 2 : 1];
  /// What each strip of K has finished. Each lane of its warp arrives.
  struct Progress {
    kiln::Barrier solved, factored[2], weighted;  // the diagonal by halves
  } progress[Fragments];

  /// The fragments of a strip that later ones need: those left of the diagonal, and of the last panel. Each test warp
  /// has one more strip.
  __device__ __forceinline__ Operand* strip(int index) {
    return solved + (index < Fragments ? index * (index - 1) : (Fragments - 1) * (2 * index - Fragments)) / 2;
  }
};

/// The blocks along y share a batch entry's test points, and each factors K for itself. The test warps are those with
/// no strip of K, and then those that finish theirs first. `IsWhole` says that n fills its last strip. `info` gets the
/// first bad pivot.
template <class T, int D, int Fragments, bool IsWhole, int TestWarps, int Warps, int BlocksPerSm>
__global__ void __launch_bounds__(Warps* kiln::warp_size, BlocksPerSm)
    posterior_strips(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test,
                     T* __restrict__ mean, T* __restrict__ var, int* __restrict__ info, int n, int m, T noise,
                     T lengthscale, T variance, T min_variance) {
  static_assert(Warps >= Fragments && Warps >= TestWarps);
  // With few warps, latency is the limit. With many, it is the traffic of shared memory.
  constexpr bool has_few_warps = Warps * BlocksPerSm <= 12, keeps_last = !has_few_warps;
  extern __shared__ __align__(16) unsigned char strip_memory[];
  auto& memory = *reinterpret_cast<StripMemory<T, D, Fragments, TestWarps>*>(strip_memory);
  const long long entry = blockIdx.x;
  const PointList<T, D, has_few_warps> train{x_train + entry * n * D, n}, tests{x_test + entry * m * D, m};
  const ScaledPrior<T> prior(noise, lengthscale, variance);

  const int warp = kiln::warp_index(), test_warp = (warp + Warps - Fragments) % Warps;
  const int first_row = warp * kiln::fragment_side;
  int first_test = static_cast<int>(test_warp * gridDim.y + blockIdx.y) * kiln::fragment_side;
  bool is_test = warp >= Fragments;
  RowPoints<T, D> rows(is_test ? tests : train, is_test ? first_test : first_row, 0);
  // Where registers allow it, the wait for these overlaps the wait for the training points.
  const RowPoints<T, D> first_tests(tests, first_test, 0);
  const T target = PointList<T, 1, has_few_warps>{y_train + entry * n, n}.coordinate(first_row + RowSums<T>::row(), 0);
  auto* const progress = memory.progress;
  if (!is_test && threadIdx.x % kiln::warp_size == 0) {
    progress[warp].solved.init(kiln::warp_size), progress[warp].weighted.init(kiln::warp_size);
    for (kiln::Barrier& half : progress[warp].factored) half.init(kiln::warp_size);
  }
  memory.columns.template load<Warps * kiln::warp_size>(train, 0);
  __syncthreads();

  const auto covariances = [&](int panel, bool is_diagonal) {
    kiln::Fragment<T> k{};
    memory.columns.add_squares(k, panel, rows, 0);
    prior.apply(k, is_diagonal);
    return k;
  };
  kiln::Fragment<T> diagonal = covariances(min(warp, Fragments - 1), true);

#pragma unroll 1
  while (!is_test || (test_warp < TestWarps && first_test < m)) {
    auto* const own = memory.strip(is_test ? Fragments + test_warp : warp);
    const int panels = is_test ? Fragments : warp;
    RowSums<T> sums;
    kiln::Fragment<T> l{};
    kiln::Multiplicand<T> last(l);
    const auto add_to_sums = [&](int panel) {
      if (panel < 0) return;
      progress[panel].weighted.wait(0);
      sums.add(l, memory.weights[panel]);
    };
#pragma unroll 1
    for (int panel = 0; panel < panels; ++panel) {
      add_to_sums(panel - 1);
      l = covariances(panel, false);
      progress[panel].solved.wait(0);
      const auto* const above = memory.strip(panel);
      if (keeps_last && panel > 0) l = last.subtracted_from(l, above[panel - 1]);
#pragma unroll(has_few_warps ? 2 : 1)
      for (int k = 0; k < panel - keeps_last; ++k) l = kiln::Multiplicand<T>(own[k]).subtracted_from(l, above[k]);
      memory.diagonals[panel].solve(l, [&](int half) { progress[panel].factored[half].wait(0); });
      last = kiln::Multiplicand<T>(l);
      if (!is_test) {
        last.share(own[panel]);
        diagonal = last.square_subtracted_from(diagonal);
      } else if (panel + 1 + keeps_last < Fragments) {
        last.share(own[panel]);
      }
    }

    if (is_test) {
      add_to_sums(Fragments - 1);
      const T weighted = sums.weighted(), explained = prior.unscaled(sums.squares());
      if (const int test = first_test + sums.row(); test < m && sums.writes()) {
        mean[entry * m + test] = weighted;
        var[entry * m + test] = posterior_variance(variance, explained, min_variance);
      }
      first_test += static_cast<int>(TestWarps * gridDim.y) * kiln::fragment_side;
      __syncwarp();
    } else {
      progress[warp].solved.arrive();
      const int bad_pivot = memory.diagonals[warp].template factor<IsWhole>(
          diagonal, n - first_row, [&](int half) { progress[warp].factored[half].arrive(); });
      __syncwarp();
      add_to_sums(warp - 1);
      sums.solve_weights(memory.diagonals[warp], target, memory.weights[warp]);
      progress[warp].weighted.arrive();
      kiln::keep_first_pivot(info + entry, bad_pivot, first_row);
      is_test = true;
      if constexpr (has_few_warps) {
        rows = first_tests;
        continue;
      }
    }
    if (test_warp < TestWarps && first_test < m) rows = {tests, first_test, 0};
  }
}
