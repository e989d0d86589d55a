#include <kiln/math.cuh>
#include <kiln/vector.cuh>
#include <kiln/warp.cuh>

/// Copies x and then w into rows that start at multiples of 128 bytes, which suits a tensor map best. A warp takes a
/// piece of a row, in which each lane has `Count` runs of `Width` elements. `Width` must divide k.
template <class T, int Width, int Count>
__global__ void align_rows(const T* __restrict__ x, const T* __restrict__ w, T* __restrict__ aligned, int m, int n,
                           int k, long long stride) {
  using Run = kiln::Vector<T, Width>;
  cudaTriggerProgrammaticLaunchCompletion();
  const int runs = k / Width, pieces = kiln::ceil_div(runs, Count * kiln::warp_size);
  const unsigned warp = blockIdx.x * blockDim.y + threadIdx.y;
  const long long row = warp / pieces;
  if (row >= m + n) return;
  const int first = warp % pieces * Count * kiln::warp_size + threadIdx.x;
  const Run* from = reinterpret_cast<const Run*>(row < m ? x + row * k : w + (row - m) * k);
  Run* to = reinterpret_cast<Run*>(aligned + row * stride);
  // All the loads start before the first store has to wait for its own.
  Run held[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) held[i] = from[min(first + i * kiln::warp_size, runs - 1)];
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (const int j = first + i * kiln::warp_size; j < runs) to[j] = held[i];
  }
}
