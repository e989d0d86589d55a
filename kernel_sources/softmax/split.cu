// Softmax for a few very long rows, each cut into stretches so that every SM has work. The second kernel finds its
// input still in L2.
#include "pieces.cuh"

/// The stretch of a row that is blockIdx.x. blockIdx.y is the row.
struct Stretch {
  long long start;
  int length;

  __device__ __forceinline__ Stretch(int n, int most)
      : start(static_cast<long long>(blockIdx.y) * n + blockIdx.x * most),
        length(min(most, n - static_cast<int>(blockIdx.x) * most)) {}
};

template <class T, int Threads>
__global__ void __launch_bounds__(Threads)
    scan_stretch(const T* __restrict__ x, float2* __restrict__ parts, int n, int most) {
  const Stretch stretch(n, most);
  Normaliser part;
  for_each_piece<Threads>(x + stretch.start, stretch.start, stretch.length, Scan{part});
  part = part.merged<Threads>();
  if (threadIdx.x == 0) parts[blockIdx.y * gridDim.x + blockIdx.x] = {part.largest, part.sum};
}

/// A row has at most `Threads` stretches.
template <class T, int Threads>
__global__ void __launch_bounds__(Threads)
    write_stretch(const T* __restrict__ x, const float2* __restrict__ parts, T* __restrict__ y, int n, int most) {
  const float2 own = threadIdx.x < gridDim.x ? parts[blockIdx.y * gridDim.x + threadIdx.x] : float2{lowest, 0};
  const Normaliser whole = Normaliser{own.x, own.y}.merged<Threads>();
  const Stretch stretch(n, most);
  for_each_piece<Threads>(x + stretch.start, stretch.start, stretch.length,
                          Write<T>{y + stretch.start, whole.largest, kiln::reciprocal(whole.sum)});
}
