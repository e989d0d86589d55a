// Causal attention in one pass over the keys, with a running softmax, as in FlashAttention. A block of four warps takes
// 64 queries of one head. It needs sm_80 and a 16-bit T.
#include <cuda_fp16.h>

#include <kiln/copy.cuh>
#include <kiln/mma.cuh>
#include <kiln/pipeline.cuh>

constexpr int tile_rows = 64;
constexpr int attention_threads = 128;

using Floats = kiln::Fragment<float>;

template <class T>
constexpr bool is_f16 = false;
template <>
constexpr bool is_f16<__half> = true;

/// Adds a b^T to four sums, for 16 rows of a, 8 rows of b and a depth of 16.
template <class T>
__device__ __forceinline__ void multiply_add(float* sums, const kiln::Parts& a, unsigned b0, unsigned b1) {
  if constexpr (is_f16<T>) {
    kiln::mma(sums, a, b0, b1);
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}

template <class T>
__device__ __forceinline__ unsigned packed_pair(float low, float high) {
  unsigned pair = 0;
  if constexpr (is_f16<T>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

/// Keys or values in shared memory. The rows are padded so that eight of them lie in different banks.
template <class T, int D>
struct Tile {
  alignas(16) T rows[tile_rows][D + 8];

  /// Starts to copy the rows from `first`, with zeros for those beyond the end.
  __device__ __forceinline__ void fetch(const T* head, int first, int length) {
#pragma unroll
    for (int k = 0; k < tile_rows * D / 8 / attention_threads; ++k) {
      const int piece = k * attention_threads + static_cast<int>(threadIdx.x);
      const int row = piece / (D / 8), column = piece % (D / 8) * 8;
      kiln::copy_async<16>(&rows[row][column], head + min(first + row, length - 1) * D + column, first + row < length);
    }
  }

  /// 16 x 16 elements, as the right sides of two products.
  template <bool Transposed>
  __device__ __forceinline__ kiln::Parts right_sides(int row, int column) const {
    const int lane = static_cast<int>(threadIdx.x % kiln::warp_size);
    const int down = Transposed ? lane % 16 : lane % 8 + lane / 16 * 8;
    const unsigned address =
        kiln::shared_address(&rows[row + down][column + (Transposed ? lane / 16 : lane / 8 % 2) * 8]);
    kiln::Parts b;
    if constexpr (Transposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                   : "r"(address)
                   : "memory");
    }
    return b;
  }
};

__device__ __forceinline__ void wait_for_tile() {
  kiln::commit_copies();
  kiln::wait_for_copies<0>();
  __syncthreads();
}

template <class Combine>
__device__ __forceinline__ float across_quad(float value, Combine combine) {
  value = combine(value, __shfl_xor_sync(~0U, value, 1));
  return combine(value, __shfl_xor_sync(~0U, value, 2));
}

/// Calls `visit(element, i, j)` for this lane's row i and column j of each fragment.
template <int Fragments, class Visit>
__device__ __forceinline__ void for_each_in(kiln::Strip<float, Fragments>& strip, Visit visit) {
  strip.for_first(Fragments, [&](Floats& fragment, int) { fragment.for_each_own(visit); });
}

template <class T, int D>
__global__ void __launch_bounds__(attention_threads, 3)
    causal_attention(const T* q, const T* k, const T* v, T* y, int length, int group) {
  using Scores = kiln::Strip<float, tile_rows / 16>;
  __shared__ Tile<T, D> keys, values;
  const long long head = blockIdx.x * 1LL * length * D, shared_head = blockIdx.x / group * 1LL * length * D;
  // The last queries see the most keys, so they start first.
  const int first = static_cast<int>(gridDim.y - 1 - blockIdx.y) * tile_rows;
  const auto pair_at = [&](int i, int f, int half) {
    return head + min(first + Scores::own_row(i), length - 1) * D + 16 * f + Floats::column(2 * half);
  };
  keys.fetch(k + shared_head, 0, length);
  kiln::Parts queries[D / 16];
#pragma unroll
  for (int n = 0; n < D / 4; ++n)
    queries[n / 4][n % 4] = *reinterpret_cast<const unsigned*>(q + pair_at(n % 2, n / 4, n / 2 % 2));

  const float scale = 1.44269504F / sqrtf(D);  // for powers of two
  kiln::Strip<float, D / 16> sums;
  float largest[2] = {-INFINITY, -INFINITY}, total[2] = {};
  for (int start = 0; start <= first; start += tile_rows) {
    wait_for_tile();
    values.fetch(v + shared_head, start, length);
    Scores scores;
#pragma unroll
    for (int d = 0; d < D / 16; ++d) {
      scores.for_first(tile_rows / 16, [&](Floats& fragment, int f) {
        const kiln::Parts b = keys.template right_sides<false>(16 * f, 16 * d);
        multiply_add<T>(&fragment.elements[0], queries[d], b[0], b[1]);
        multiply_add<T>(&fragment.elements[4], queries[d], b[2], b[3]);
      });
    }
    wait_for_tile();
    if (start < first) keys.fetch(k + shared_head, start + tile_rows, length);
    if (start == first)
      scores.for_each([](float& score, int row, int column) { score = column <= row ? score : -INFINITY; });

    float fade[2] = {largest[0], largest[1]};
    for_each_in(scores, [&](float& score, int i, int) { largest[i] = fmaxf(largest[i], score); });
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      largest[i] = across_quad(largest[i], [](float a, float b) { return fmaxf(a, b); });
      fade[i] = exp2f((fade[i] - largest[i]) * scale);
      total[i] *= fade[i];
    }
    for_each_in(sums, [&](float& sum, int i, int) { sum *= fade[i]; });
    for_each_in(scores, [&](float& score, int i, int) { total[i] += score = exp2f((score - largest[i]) * scale); });
    scores.for_first(tile_rows / 16, [&](Floats& weights, int f) {
      kiln::Parts a;
#pragma unroll
      for (int n = 0; n < 4; ++n) a[n] = packed_pair<T>(weights.elements[2 * n], weights.elements[2 * n + 1]);
      sums.for_first(D / 16, [&](Floats& fragment, int d) {
        const kiln::Parts b = values.template right_sides<true>(16 * f, 16 * d);
        multiply_add<T>(&fragment.elements[0], a, b[0], b[1]);
        multiply_add<T>(&fragment.elements[4], a, b[2], b[3]);
      });
    });
  }

#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const float share = 1 / across_quad(total[i], [](float a, float b) { return a + b; });
    if (first + Scores::own_row(i) >= length) continue;
    sums.for_first(D / 16, [&](Floats& sum, int f) {
      *reinterpret_cast<unsigned*>(y + pair_at(i, f, 0)) = packed_pair<T>(sum(i, 0) * share, sum(i, 1) * share);
      *reinterpret_cast<unsigned*>(y + pair_at(i, f, 1)) = packed_pair<T>(sum(i, 2) * share, sum(i, 3) * share);
    });
  }
}
