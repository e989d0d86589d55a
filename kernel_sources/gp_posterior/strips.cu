// The whole posterior in one launch, for a factor that fits a block's shared memory. A warp takes a strip of 32 rows, of
// K or of test points, and goes from left to right. It makes each square only when that is due, so it needs few
// registers, and that work hides behind the one warp that is factoring its diagonal.
#include <kiln/square.cuh>

#include "strips.cuh"

template <class T, int D, int Panels, int TestWarps>
struct StripMemory {
  /// A strip of test points puts its last square in the place of its first.
  static constexpr int test_squares = Panels > 1 ? Panels - 1 : 1;

  kiln::SharedSquare<T> squares[Panels * (Panels + 1) / 2 + TestWarps * test_squares];
  kiln::Row<T> scales[Panels];   ///< 1 / L_jj
  kiln::Row<T> weights[Panels];  ///< w = L^-1 y
  ColumnPoints<T, D, 2 * Panels> columns;

  __device__ __forceinline__ kiln::SharedSquare<T>* strip(int warp) {
    return squares + (warp < Panels ? warp * (warp + 1) / 2 : Panels * (Panels + 1) / 2 + (warp - Panels) * test_squares);
  }
};

/// `splits` blocks share a batch entry's test points, and each factors K for itself. `info` gets the first bad pivot.
template <class T, int D, int Panels, int TestWarps, int BlocksPerSm, int Threads = (Panels + TestWarps) * kiln::warp_size>
__global__ void __launch_bounds__(Threads, BlocksPerSm)
    posterior_strips(const T* __restrict__ x_train, const T* __restrict__ y_train, const T* __restrict__ x_test,
                     T* __restrict__ mean, T* __restrict__ var, int* __restrict__ info, int n, int m, unsigned splits,
                     T noise, T lengthscale, T variance, T min_variance) {
  constexpr int side = kiln::warp_size;
  extern __shared__ __align__(16) unsigned char strip_memory[];
  auto& memory = *reinterpret_cast<StripMemory<T, D, Panels, TestWarps>*>(strip_memory);
  const long long entry = blockIdx.x / splits;
  const PointList<T, D> train{x_train + entry * n * D, n}, tests{x_test + entry * m * D, m};
  const ScaledPrior<T> prior(noise, lengthscale, variance);

  const int warp = kiln::warp_index(), lane = threadIdx.x % side;
  const bool is_test = warp >= Panels;
  int first_row = (is_test ? (warp - Panels) * splits + blockIdx.x % splits : warp) * side;
  const auto points_from = [&](int row) { return RowPoints<T, D>(is_test ? tests : train, row, 0); };
  RowPoints<T, D> rows[2] = {points_from(first_row), points_from(first_row + side / 2)};
  const T target = y_train[entry * n + min(first_row + lane, n - 1)];
  memory.columns.load(train, 0, Threads);
  __syncthreads();

  const auto covariances = [&](int panel) {
    kiln::Square<T> square;
    square.for_each([&](kiln::Fragment<T>& fragment, int i, int j) {
      memory.columns.add_squares(fragment, 2 * panel + j, rows[i], 0);
      prior.apply(fragment, i == j && panel == warp);
    });
    return square;
  };
  kiln::SharedSquare<T>* const own = memory.strip(warp);
  if (!is_test) own[warp].store(covariances(warp));

  // Only the first test points go along with the factorisation. Further ones need no barriers.
#pragma unroll 1
  for (bool is_factoring = true;; is_factoring = false) {
    T weighted = 0, explained = 0;  // u . w and u . u, for this lane's row u of L
#pragma unroll 1
    for (int panel = 0; panel < Panels; ++panel) {
      const int first = panel * side, order = n - first;
      const bool is_last = panel + 1 == Panels;
      kiln::SharedSquare<T>&diagonal = memory.strip(panel)[panel], &current = own[is_last ? 0 : panel];
      if (warp == panel) {
        T residual = target - weighted;
        const T pivot = diagonal.factor(order, residual);
        const T scale = lane < order ? sqrt(kiln::quick_reciprocal(pivot)) : 0;
        memory.scales[panel][lane] = scale;
        memory.weights[panel][lane] = lane < order ? residual * scale : 0;
        kiln::keep_first_pivot(info + entry, lane < order && !(pivot > 0) ? lane + 1 : 0, first);
      } else if (warp > panel) {
        kiln::Square<T> square = covariances(panel);
#pragma unroll 1
        for (int k = 0; k < panel; ++k) own[k].subtract_from(square, memory.strip(panel)[k]);
        current.store(square);
      }
      if (is_factoring) __syncthreads();

      if (warp > panel) {
        kiln::Row<T> u = current.row();
        diagonal.solve(u, order);
#pragma unroll
        for (int j = 0; j < side; ++j) {
          u[j] *= memory.scales[panel][j];
          weighted += u[j] * memory.weights[panel][j], explained += u[j] * u[j];
        }
        if (is_last) break;
        current.store(u);
        current.make_operand();
        if (!is_test) {
          kiln::Square<T> square = own[warp].square();
          current.template subtract_from<true>(square, current);
          own[warp].store(square);
        }
      }
      // The next diagonal is complete, so its warp goes straight on.
      if (is_factoring && !is_last) warp == panel + 1 ? kiln::FirstThreads<Threads>::arrive() : kiln::FirstThreads<Threads>::sync();
    }
    if (!is_test) return;

    if (const int test = first_row + lane; test < m) {
      mean[entry * m + test] = weighted;
      var[entry * m + test] = posterior_variance(variance, prior.unscaled(explained), min_variance);
    }
    first_row += TestWarps * splits * side;
    if (first_row >= m) return;
    rows[0] = points_from(first_row), rows[1] = points_from(first_row + side / 2);
  }
}
