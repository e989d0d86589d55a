// y = x w^T where x has only a row or a few, so that the time goes on reading w. It uses no tensor cores.
#include <kiln/vector.cuh>
#include <kiln/warp.cuh>

template <class T, int Width, class Run>
__device__ __forceinline__ void add_products(float& sum, const Run& left_bits, const Run& right_bits) {
  kiln::Vector<T, Width> left, right;
  memcpy(&left, &left_bits, sizeof(Run));
  memcpy(&right, &right_bits, sizeof(Run));
#pragma unroll
  for (int i = 0; i < Width; ++i) sum += static_cast<float>(left[i]) * static_cast<float>(right[i]);
}

/// A team of `Team` threads along K makes `Columns` of y's columns, and a block is `Teams` of them. A thread reads
/// `Count` runs of `Width` elements from each row at a time. `Width` must divide k. A run is held in `Word`s, since
/// the compiler would give each narrower element a register of its own.
template <class T, class Result, class Word, int Rows, int Columns, int Team, int Teams, int Width, int Count>
__global__ void __launch_bounds__(Team* Teams, 2)
    linear_gemv(const T* __restrict__ x, const T* __restrict__ w, Result* __restrict__ y, int n, int k) {
  using Run = kiln::Vector<Word, Width * sizeof(T) / sizeof(Word)>;
  const int runs = k / Width, first_column = (blockIdx.x * Teams + threadIdx.y) * Columns;
  const auto row_of = [&](const T* matrix, long long row) { return reinterpret_cast<const Run*>(matrix + row * k); };

  float sums[Rows][Columns] = {};
#pragma unroll 1
  for (int first = threadIdx.x; first < runs; first += Count * Team) {
    // All the loads start before the first product has to wait for its own.
    Run left[Count][Rows] = {}, right[Count][Columns] = {};
#pragma unroll
    for (int c = 0; c < Count; ++c) {
      const int run = first + c * Team;
      if (run >= runs) continue;
#pragma unroll
      for (int j = 0; j < Columns; ++j)
        right[c][j] = kiln::load_streaming(row_of(w, min(first_column + j, n - 1)) + run);
#pragma unroll
      for (int i = 0; i < Rows; ++i) left[c][i] = row_of(x, i)[run];
    }
#pragma unroll
    for (int c = 0; c < Count; ++c) {
#pragma unroll
      for (int s = 0; s < Rows * Columns; ++s)
        add_products<T, Width>(sums[s / Columns][s % Columns], left[c][s / Columns], right[c][s % Columns]);
    }
  }

  constexpr int lanes = Team < kiln::warp_size ? Team : kiln::warp_size;
  __shared__ float parts[Teams][Rows * Columns][Team / lanes];
#pragma unroll
  for (int s = 0; s < Rows * Columns; ++s) {
    const float sum = kiln::warp_sum<lanes>(sums[s / Columns][s % Columns]);
    if (threadIdx.x % lanes == 0) parts[threadIdx.y][s][threadIdx.x / lanes] = sum;
  }
  __syncthreads();
  for (int s = threadIdx.x; s < Rows * Columns; s += Team) {
    float sum = 0;
    for (const float part : parts[threadIdx.y][s]) sum += part;
    if (const int column = first_column + s % Columns; column < n)
      y[s / Columns * n + column] = static_cast<Result>(sum);
  }
}
