// C = A B where A has a row or a few, so that the time goes on reading B. It uses no tensor cores.
#include <kiln/cluster_sum.cuh>
#include <kiln/math.cuh>
#include <kiln/vector.cuh>
#include <kiln/warp.cuh>

/// A cluster of `Blocks` makes `Columns` columns of C. Its threads share out the depth, and add their sums in a fixed
/// order. Each reads from `Count` rows of B at a time, in runs of `Width` floats. `Width` must divide n.
template <int Rows, int Columns, int Threads, int Blocks, int Width, int Count>
__global__ void __launch_bounds__(Threads, Rows == 1 ? 2 : 512 / Threads)
    multiply_rows(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int n, int k) {
  using Run = kiln::Vector<float, Width>;
  constexpr int runs = kiln::ceil_div(Columns, kiln::warp_size * Width);  // that a thread has of a row
  constexpr int across = Columns / Width / runs, down = Threads / across;
  const int rank = blockIdx.y, first_column = blockIdx.x * Columns;
  const auto column_of = [](int run) { return static_cast<int>(run * across + threadIdx.x % across) * Width; };

  if constexpr (Blocks > 1) kiln::cluster_arrive();
  float sums[Rows][runs * Width] = {};
#pragma unroll 1
  for (long long first = rank * down + threadIdx.x / across; first < k; first += Count * Blocks * down) {
    // All the loads start before the first product has to wait for its own.
    float left[Count][Rows] = {};
    Run right[Count][runs] = {};
#pragma unroll
    for (int d = 0; d < Count; ++d) {
      const long long depth = first + d * Blocks * down;
      if (depth >= k) continue;
#pragma unroll
      for (long long row = 0; row < Rows; ++row) left[d][row] = a[row * k + depth];
#pragma unroll
      for (int run = 0; run < runs; ++run) {
        if (const int column = first_column + column_of(run); column < n)
          right[d][run] = kiln::load_streaming(reinterpret_cast<const Run*>(b + depth * n + column));
      }
    }
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
#pragma unroll
      for (int j = 0; j < runs * Width; ++j) {
        float part = 0;  // added whole, so that the long sum is rounded less often
#pragma unroll
        for (int d = 0; d < Count; ++d) part += left[d][row] * right[d][j / Width][j % Width];
        sums[row][j] += part;
      }
    }
  }

  __shared__ float of_warps[Threads / kiln::warp_size][Rows][Columns];
#pragma unroll
  for (int row = 0; row < Rows; ++row) {
#pragma unroll
    for (int j = 0; j < runs * Width; ++j) {
      const float sum = kiln::warp_sum<kiln::warp_size, across>(sums[row][j]);
      if (threadIdx.x % kiln::warp_size < across)
        of_warps[threadIdx.x / kiln::warp_size][row][column_of(j / Width) + j % Width] = sum;
    }
  }
  __syncthreads();
  const auto own_sum = [&](int row, int column) {
    float sum = 0;
    for (const auto& part : of_warps) sum += part[row][column];
    return sum;
  };
  const auto store = [&](float sum, long long row, int column) {
    if (first_column + column < n) c[row * n + first_column + column] = sum;
  };
  kiln::for_each_cluster_sum<Blocks, Threads, Rows, Columns>(own_sum, Rows, rank, store);
}
