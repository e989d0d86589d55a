// Softmax with each row held in the registers of a cluster of blocks, so that a long row is still read only once.
#include <kiln/cluster.cuh>

#include "pieces.cuh"

/// Each thread holds up to `Held` vectors, as they are stored.
template <class T, int Held, int Threads, int Blocks, int BlocksPerSm>
__global__ void __launch_bounds__(Threads, BlocksPerSm)
    cluster_softmax(const T* __restrict__ x, T* __restrict__ y, int n) {
  using Vector = kiln::Vector<T>;
  using Single = kiln::Vector<T, 1>;
  const long long start = static_cast<long long>(blockIdx.x / Blocks) * n;
  const int own = blockIdx.x % Blocks * Threads + threadIdx.x;
  const RowEnds<T> ends(start, n);
  const auto position = [&](int i) { return ends.head + (i * Blocks * Threads + own) * Vector::size; };
  const int loose = own < ends.head ? own : ends.tail + own - ends.head;
  x += start;

  Vector held[Held] = {};
#pragma unroll
  for (int i = 0; i < Held; ++i) {
    if (position(i) < ends.tail) held[i] = *reinterpret_cast<const Vector*>(x + position(i));
  }
  Normaliser part;
  Single single;
  if (loose < n) Scan{part}(loose, single = {x[loose]});
#pragma unroll
  for (int i = 0; i < Held; ++i) {
    if (position(i) < ends.tail) Scan{part}(position(i), held[i]);
  }

  // Otherwise the compiler keeps 16-bit elements unpacked for the second pass, in twice the registers.
#pragma unroll
  for (int i = 0; i < 4 * Held; ++i) asm volatile("" : "+r"(reinterpret_cast<unsigned*>(held)[i]));

  __shared__ float2 of_block;
  Normaliser whole = part.merged<Threads>();
  if (threadIdx.x == 0) of_block = {whole.largest, whole.sum};
  kiln::cluster_arrive();
  kiln::cluster_wait();
  const float2 theirs = kiln::in_block(of_block, threadIdx.x % Blocks);
  whole = {theirs.x, theirs.y};
  whole.merge_lanes<Blocks>();
  kiln::cluster_arrive();

  const Write<T> write{y + start, whole.largest, kiln::reciprocal(whole.sum)};
  if (loose < n) write(loose, single);
#pragma unroll
  for (int i = 0; i < Held; ++i) {
    if (position(i) < ends.tail) write(position(i), held[i]);
  }
  kiln::cluster_wait();
}
