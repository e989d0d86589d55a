// The usual safe softmax, as a baseline: coalesced passes for the largest element, the sum and the result, of which the
// last two find the row in cache.
#include "normaliser.cuh"

/// A block for each row.
template <class T, int Threads>
__global__ void __launch_bounds__(Threads) three_pass_softmax(const T* __restrict__ x, T* __restrict__ y, int n) {
  x += static_cast<long long>(blockIdx.x) * n;
  y += static_cast<long long>(blockIdx.x) * n;

  Normaliser part;
#pragma unroll 8
  for (int i = threadIdx.x; i < n; i += Threads) part.largest = fmaxf(part.largest, kiln::load(x[i]));
#pragma unroll 8
  for (int i = threadIdx.x; i < n; i += Threads) part.sum += exponential(kiln::load(x[i]) - part.largest);
  const Normaliser whole = part.merged<Threads>();
  const float scale = kiln::reciprocal(whole.sum);
#pragma unroll 8
  for (int i = threadIdx.x; i < n; i += Threads)
    kiln::store(y[i], exponential(kiln::load(x[i]) - whole.largest) * scale);
}
