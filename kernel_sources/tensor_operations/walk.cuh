// How the kernels that are generated for tensor operations go over their operands. Blocks have 256 threads.
#pragma once

#include <kiln/real.cuh>

namespace kiln {

constexpr int walk_threads = 256;

/// An index space, with the fastest axis first, and the strides of N operands in it. Operand 0 is the result.
template <class Index, int N, int Rank>
struct Walk {
  struct Axis {
    Index extent;
    Index multiplier, shift;  ///< which divide a 32-bit index by the extent
    Index strides[N];
  };

  Index count;
  Index start[N];
  Axis axes[Rank];

  /// Each operand's offset at a point, counted from `from`.
  __device__ __forceinline__ void locate(Index point, const Index* from, Index* at) const {
#pragma unroll
    for (int i = 0; i < N; ++i) at[i] = from[i];
#pragma unroll
    for (int a = 0; a < Rank; ++a) {
      const Axis& axis = axes[a];
      Index outer = 0;
      if (a + 1 < Rank) {
        if constexpr (sizeof(Index) == 4) {
          outer = (__umulhi(point, axis.multiplier) + point) >> axis.shift;
        } else {
          outer = point / axis.extent;
        }
      }
#pragma unroll
      for (int i = 0; i < N; ++i) at[i] += (point - outer * axis.extent) * axis.strides[i];
      point = outer;
    }
  }

  /// Stores the values at up to Unroll points. All are computed first, so that their loads are in flight together.
  /// `IsWhole` says that they all exist.
  template <int Unroll, bool IsWhole, class T, class Value>
  __device__ __forceinline__ void store_points(Index first, Index step, const Index* from, T* out, Value value) const {
    Real<T> values[Unroll];
    Index places[Unroll];
#pragma unroll
    for (int k = 0; k < Unroll; ++k) {
      Index at[N];
      locate(IsWhole || first + k * step < count ? first + k * step : first, from, at);
      values[k] = static_cast<Real<T>>(value(at));
      places[k] = at[0];
    }
#pragma unroll
    for (int k = 0; k < Unroll; ++k) {
      if (IsWhole || k == 0 || first + k * step < count) store(out[places[k]], values[k]);
    }
  }

  template <int Unroll, class T, class Value>
  __device__ __forceinline__ void map(T* out, Value value) const {
    const Index first = Index(blockIdx.x) * (walk_threads * Unroll) + threadIdx.x;
    if (first < count) store_points<Unroll, false>(first, walk_threads, start, out, value);
  }

  template <class Visit>
  __device__ __forceinline__ void visit(Visit each) const {
    const Index point = Index(blockIdx.x) * walk_threads + threadIdx.x;
    if (point >= count) return;
    Index at[N];
    locate(point, start, at);
    each(at);
  }
};

/// A thread's share of one row, which is all the terms of one result. The threads that share a row are its lanes:
/// those whose indices differ only in the `lane_bits` bits from `lane_shift`. Blocks that differ in y share rows too.
template <class Index, int N, int RowRank, int TermRank>
struct Row {
  const Walk<Index, N, TermRank>& terms;
  int spacing, lanes, lane;
  bool exists;
  Index at[N];  ///< of the first term

  __device__ __forceinline__ Row(const Walk<Index, N, RowRank>& rows, const Walk<Index, N, TermRank>& all_terms,
                                 int lane_shift, int lane_bits)
      : terms(all_terms),
        spacing(1 << lane_shift),
        lanes(1 << lane_bits),
        lane(threadIdx.x >> lane_shift & (lanes - 1)) {
    const int in_block = lane_shift == 0 ? threadIdx.x >> lane_bits : threadIdx.x & (spacing - 1);
    const Index row = Index(blockIdx.x) * (walk_threads >> lane_bits) + in_block;
    exists = row < rows.count;
    rows.locate(exists ? row : 0, rows.start, at);
  }

  template <class Element>
  __device__ __forceinline__ auto term(Index index, Element element) const {
    Index here[N];
    terms.locate(index, at, here);
    return element(here);
  }

  /// Every lane gets the result.
  template <int Unroll, bool IsWhole, class T, class Element, class Combine>
  __device__ __forceinline__ T reduce(T total, Element element, Combine combine) const {
    const Index step = IsWhole ? lanes : gridDim.y * lanes;
#pragma unroll 1
    for (Index first = blockIdx.y * lanes + lane; exists && first < terms.count; first += Unroll * step) {
      T values[Unroll];
#pragma unroll
      for (int k = 0; k < Unroll; ++k)
        values[k] = T(term(IsWhole || first + k * step < terms.count ? first + k * step : first, element));
#pragma unroll
      for (int k = 0; k < Unroll; ++k)
        total = IsWhole || k == 0 || first + k * step < terms.count ? combine(total, values[k]) : total;
    }
    const int end = spacing * lanes;
#pragma unroll 1
    for (int bit = spacing; bit < end && bit < 32; bit *= 2)
      total = combine(total, T(__shfl_xor_sync(~0U, +total, bit)));
    const int apart = spacing > 32 ? spacing : 32;
    if (end <= apart) return total;
    const T* totals = share(total) + (threadIdx.x & ~(end - apart));
    total = totals[0];
#pragma unroll 1
    for (int other = apart; other < end; other += apart) total = combine(total, totals[other]);
    return total;
  }

  template <class T, class Value>
  __device__ __forceinline__ void store_result(T* out, Value value) const {
    if (exists && lane == 0) store(out[at[0] + blockIdx.y], value(at));
  }

  template <int Unroll, bool IsWhole, class T, class Value>
  __device__ __forceinline__ void store_terms(T* out, Value value) const {
#pragma unroll 1
    for (Index first = lane; exists && first < terms.count; first += Unroll * lanes) {
      terms.template store_points<Unroll, IsWhole>(first, lanes, at, out, value);
    }
  }

  /// Each lane totals a stretch of the row, and goes over it again from the total of the stretches before.
  template <class Out, class T, class Element, class Combine>
  __device__ __forceinline__ void scan(Out* out, T identity, Element element, Combine combine) const {
    const Index length = (terms.count + lanes - 1) / lanes;
    const Index first = lane * length;
    const Index end = !exists ? 0 : first + length < terms.count ? first + length : terms.count;
    T total = identity;
    for (Index i = first; i < end && lane + 1 < lanes; ++i) total = combine(total, T(term(i, element)));
    const T* totals = share(total) + threadIdx.x - lane * spacing;
    total = identity;
    for (int before = 0; before < lane; ++before) total = combine(total, totals[before * spacing]);
    for (Index i = first; i < end; ++i) {
      total = combine(total, T(term(i, element)));
      store(out[term(i, [](const Index* here) { return here[0]; })], total);
    }
  }

  /// Every thread's value.
  template <class T>
  static __device__ __forceinline__ const T* share(T value) {
    __shared__ T values[walk_threads];
    __syncthreads();
    values[threadIdx.x] = value;
    __syncthreads();
    return values;
  }
};

}  // namespace kiln
