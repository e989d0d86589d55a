// C = A B where A has few rows, so that the time goes on reading B. The depth is cut into stretches, to give every SM a
// share of it, and a second kernel adds their sums in a fixed order.
#include <kiln/math.cuh>
#include <kiln/vector.cuh>

/// A thread sums `Width` columns of all `Rows` rows, over the stretch of `Depth` that is blockIdx.y.
template <int Rows, int Width, int Depth, int Threads>
__global__ void __launch_bounds__(Threads) multiply_stretch(const float* __restrict__ a, const float* __restrict__ b,
                                                            float* __restrict__ sums, int m, int n, int k) {
  using Piece = kiln::Vector<float, Width>;
  constexpr int in_flight = 8;
  static_assert(Rows % 4 == 0 && Depth % in_flight == 0, "rows are read four at a time, and the depth eight at a time");
  __shared__ kiln::Vector<float, Rows> left[Depth];
  const long long first = static_cast<long long>(blockIdx.y) * Depth;
  const int depth = min(static_cast<long long>(Depth), k - first);
  for (int i = threadIdx.x; i < Rows * Depth; i += Threads) {
    const int row = i % Rows, d = i / Rows;
    left[d][row] = row < m && d < depth ? a[static_cast<long long>(row) * k + first + d] : 0;
  }
  __syncthreads();

  const int column = (blockIdx.x * Threads + threadIdx.x) * Width;
  if (column >= n) return;
  Piece own[Rows] = {};
  for (int d = 0; d < depth; d += in_flight) {
    Piece right[in_flight] = {};
#pragma unroll
    for (int p = 0; p < in_flight; ++p) {
      if (d + p < depth) right[p] = *reinterpret_cast<const Piece*>(b + (first + d + p) * n + column);
    }
#pragma unroll
    for (int p = 0; p < in_flight; ++p) {
#pragma unroll
      for (int i = 0; i < Rows * Width; ++i) own[i / Width][i % Width] += left[d + p][i / Width] * right[p][i % Width];
    }
  }
#pragma unroll
  for (int row = 0; row < Rows; ++row) {
    if (row < m)
      *reinterpret_cast<Piece*>(sums + (static_cast<long long>(blockIdx.y) * m + row) * n + column) = own[row];
  }
}

__global__ void add_stretches(const float* __restrict__ sums, float* __restrict__ c, long long count, int stretches) {
  const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float sum = 0;
#pragma unroll 8
  for (int stretch = 0; stretch < stretches; ++stretch) sum += sums[stretch * count + i];
  c[i] = sum;
}
