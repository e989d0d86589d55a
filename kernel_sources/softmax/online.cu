// Softmax for rows of any length: one pass finds the largest element and the sum together, and a second writes.
#include "pieces.cuh"

/// A block for each row.
template <class T, int Threads>
__global__ void __launch_bounds__(Threads) online_softmax(const T* __restrict__ x, T* __restrict__ y, int n) {
  static_assert(Threads >= kiln::warp_size, "a row takes at least a warp");
  const long long start = static_cast<long long>(blockIdx.x) * n;
  Normaliser part;
  for_each_piece<Threads>(x + start, start, n, Scan{part});
  const Normaliser whole = part.merged<Threads>();
  for_each_piece<Threads>(x + start, start, n, Write<T>{y + start, whole.largest, kiln::reciprocal(whole.sum)});
}
