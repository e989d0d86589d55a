// Softmax with each row held in registers, so that memory is read once and written once.
#include <kiln/vector.cuh>

#include "normaliser.cuh"

/// `RowThreads` threads share a row, in vectors of `Width` elements. Short rows go several to a block.
template <class T, int N, int Width, int RowThreads, int Threads>
__global__ void __launch_bounds__(Threads) softmax(const T* __restrict__ x, T* __restrict__ y, long long rows) {
  static_assert(N % Width == 0, "a row must be whole vectors");
  static_assert(RowThreads <= kiln::warp_size || RowThreads == Threads, "a row takes part of a warp, or a whole block");
  using Vector = kiln::Vector<T, Width>;
  constexpr int vectors = N / Width;
  constexpr int held = kiln::ceil_div(vectors, RowThreads);
  const int own = threadIdx.x % RowThreads;
  const long long row = static_cast<long long>(blockIdx.x) * (Threads / RowThreads) + threadIdx.x / RowThreads;
  // Threads beyond the last row go through it again, since their warp's shuffles need them.
  const long long start = min(row, rows - 1) * vectors + own;
  const auto exists = [&](int i) { return (i + 1) * RowThreads <= vectors || i * RowThreads + own < vectors; };

  float values[held][Width];
  Normaliser part;
#pragma unroll
  for (int i = 0; i < held; ++i) {
    const Vector loaded = reinterpret_cast<const Vector*>(x)[exists(i) ? start + i * RowThreads : start - own];
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      values[i][k] = exists(i) ? kiln::load(loaded[k]) : -INFINITY;
      part.largest = fmaxf(part.largest, values[i][k]);
    }
  }
#pragma unroll
  for (int i = 0; i < held; ++i) {
#pragma unroll
    for (int k = 0; k < Width; ++k) part.sum += values[i][k] = exponential(values[i][k] - part.largest);
  }

  const Normaliser whole = part.merged<RowThreads>();
  const float scale = exponential(part.largest - whole.largest) * kiln::reciprocal(whole.sum);
#pragma unroll
  for (int i = 0; i < held; ++i) {
    Vector result;
#pragma unroll
    for (int k = 0; k < Width; ++k) kiln::store(result[k], values[i][k] * scale);
    if (exists(i) && row < rows) reinterpret_cast<Vector*>(y)[start + i * RowThreads] = result;
  }
}
