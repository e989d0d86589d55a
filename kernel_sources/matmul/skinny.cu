// C = A B where A has few rows, so that the time goes on reading B. A cluster makes a tile of C. Its warps share out
// the depth, which keeps every SM reading however narrow B is, and add their sums in a fixed order.
#include <kiln/cluster_sum.cuh>
#include <kiln/copy.cuh>
#include <kiln/math.cuh>
#include <kiln/mma.cuh>

using Four = kiln::Vector<float, 4>;

constexpr int threads = 256;
/// The piece of B that a warp takes in each step.
constexpr int warp_depth = 16;
constexpr int warp_columns = 32;

/// Part of a matrix in shared memory. Its padding puts what a warp reads at once in different banks.
template <int Rows, int Columns, int Padding>
struct Tile {
  alignas(16) float elements[Rows][Columns + Padding];

  /// Starts to copy it, `Width` floats at a time. What lies beyond `rows` and `columns` becomes zeros.
  template <int Width>
  __device__ __forceinline__ void fetch(const float* from, long long stride, int rows, int columns) {
    constexpr int across = Columns / Width;
    constexpr int down = threads / across;
    const int own_row = threadIdx.x / across, column = threadIdx.x % across * Width;
#pragma unroll
    for (int first = 0; first < Rows; first += down) {
      const int row = first + own_row;
      if (Rows % down != 0 && row >= Rows) break;
      kiln::copy_async<Width * sizeof(float)>(&elements[row][column], from + row * stride + column,
                                              row < rows && column < columns);
    }
  }
};

/// A warp's sums for `Rows` x 32 of C. They are transposed, since the short side of a tensor core's product is its 8
/// columns. Of each eight rows a lane holds two, and four neighbouring columns of those.
template <int Rows>
struct WarpSums {
  Four own[Rows / 8][2] = {};

  template <class Left, class Right>
  __device__ __forceinline__ void accumulate(const Left& left, const Right& right, int depth, int column) {
    depth += kiln::lane_in_quad();
    Four read[4];
#pragma unroll
    for (int d = 0; d < 4; ++d)
      read[d] = reinterpret_cast<const Four*>(&right.elements[depth + 4 * d][column])[kiln::quad_of_lane()];
    // By the half of the depth, and then by the pair of columns.
    kiln::Parts high[2][2], low[2][2];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int d = i / 2 * 2, j = i % 2 * 2;
      kiln::Tf32::split_finite({read[d][j], read[d][j + 1], read[d + 1][j], read[d + 1][j + 1]}, high[d / 2][j / 2],
                               low[d / 2][j / 2]);
    }
#pragma unroll
    for (int group = 0; group < Rows / 8; ++group) {
      const float* row = &left.elements[8 * group + kiln::quad_of_lane()][depth];
      kiln::Parts row_high, row_low;
      kiln::Tf32::split_finite({row[0], row[4], row[8], row[12]}, row_high, row_low);
#pragma unroll
      for (int pair = 0; pair < 2; ++pair) {
        // Tensor cores truncate their sums, so these start from zero, with the small terms first.
        float sums[4] = {};
        const auto multiply = [&](const kiln::Parts(&of_b)[2][2], const kiln::Parts& of_a) {
          kiln::mma_tf32(sums, of_b[0][pair], of_a[0], of_a[1]);
          kiln::mma_tf32(sums, of_b[1][pair], of_a[2], of_a[3]);
        };
        multiply(low, row_high);
        multiply(high, row_low);
        multiply(high, row_high);
#pragma unroll
        for (int i = 0; i < 4; ++i) own[group][i % 2][2 * pair + i / 2] += sums[i];
      }
    }
  }

  template <class Sums>
  __device__ __forceinline__ void store(Sums& to, int column) const {
#pragma unroll
    for (int i = 0; i < Rows / 4; ++i) {
      float* row = to.elements[i / 2 * 8 + 2 * kiln::lane_in_quad() + i % 2];
      reinterpret_cast<Four*>(row + column)[kiln::quad_of_lane()] = own[i / 2][i % 2];
    }
  }
};

/// An element of C in ordinary arithmetic, which knows about infinities.
__device__ float plain_product(const float* row, const float* column, long long n, int k) {
  float sum = 0;
  for (int d = 0; d < k; ++d) sum += row[d] * column[d * n];
  return sum;
}

/// `WidthA` must divide k, and `WidthB` n.
template <int Rows, int Columns, int Blocks, int Stages, int WidthA, int WidthB>
__global__ void __launch_bounds__(threads, 2)
    multiply_few_rows(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int m, int n,
                      int k) {
  constexpr int warps_across = Columns / warp_columns;
  constexpr int warps_down = threads / kiln::warp_size / warps_across;
  constexpr int depth = warps_down * warp_depth;
  union Shared {
    struct {
      Tile<Rows, depth, 4> left;
      Tile<depth, Columns, 8> right;
    } stages[Stages];
    Tile<Rows, Columns, 4> sums[warps_down];
  };
  extern __shared__ Four memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);

  const int rank = blockIdx.y;
  const int first_column = blockIdx.x * Columns;
  const int steps = kiln::ceil_div(kiln::ceil_div(k, depth) - rank, Blocks);
  const long long first_row = blockIdx.z * Rows;
  a += first_row * k;
  b += first_column;
  c += first_row * n + first_column;
  m = min(Rows, static_cast<int>(m - first_row));
  const auto fetch = [&](int step) {
    if (step < steps) {
      const long long first = (step * Blocks + rank) * depth;
      auto& [left, right] = shared.stages[step % Stages];
      right.template fetch<WidthB>(b + first * n, n, k - first, n - first_column);
      left.template fetch<WidthA>(a + first, k, m, k - first);
    }
    kiln::commit_copies();
  };

  if constexpr (Blocks > 1) kiln::cluster_arrive();
  for (int step = 0; step < Stages - 1; ++step) fetch(step);
  const int warp = threadIdx.x / kiln::warp_size;
  const int own_column = warp % warps_across * warp_columns;
  WarpSums<Rows> sums;
  for (int step = 0; step < steps; ++step) {
    kiln::wait_for_copies<Stages - 2>();
    __syncthreads();
    fetch(step + Stages - 1);
    const auto& [left, right] = shared.stages[step % Stages];
    sums.accumulate(left, right, warp / warps_across * warp_depth, own_column);
  }
  __syncthreads();
  sums.store(shared.sums[warp / warps_across], own_column);
  __syncthreads();

  const auto own_sum = [&](int row, int column) {
    float sum = 0;
    for (const auto& part : shared.sums) sum += part.elements[row][column];
    return sum;
  };
  const auto store = [&](float sum, long long row, int column) {
    if (first_column + column >= n) return;
    c[row * n + column] = isfinite(sum) ? sum : plain_product(a + row * k, b + column, n, k);
  };
  kiln::for_each_cluster_sum<Blocks, threads, Rows, Columns>(own_sum, m, rank, store);
}
