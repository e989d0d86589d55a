// Matrices in a warp's registers, laid out as tensor cores take them, and their products at full accuracy. Floats need
// sm_80, and doubles sm_90.
#pragma once

#include <kiln/shared.cuh>
#include <kiln/split.cuh>
#include <kiln/warp.cuh>

namespace kiln {

constexpr int fragment_side = 16;

/// Four neighbouring lanes are a quad, and share their rows.
constexpr int quad_size = 4;
__device__ __forceinline__ int quad_of_lane() { return static_cast<int>(threadIdx.x % warp_size / quad_size); }
__device__ __forceinline__ int lane_in_quad() { return static_cast<int>(threadIdx.x % quad_size); }

/// A 16 x 16 matrix. A lane holds four columns of two rows.
template <class T>
struct Fragment {
  Vector<T, 8> elements;

  __device__ __forceinline__ static int row(int i) { return quad_of_lane() + 8 * i; }
  __device__ __forceinline__ static int column(int j) { return 2 * lane_in_quad() + j % 2 + j / 2 * 8; }

  __device__ __forceinline__ T& operator()(int i, int j) { return elements[j / 2 * 4 + 2 * i + j % 2]; }
  __device__ __forceinline__ T operator()(int i, int j) const { return elements[j / 2 * 4 + 2 * i + j % 2]; }

  /// Calls `visit(element, i, j)` for this lane's row i and column j.
  template <class Visit>
  __device__ __forceinline__ void for_each_own(Visit visit) {
#pragma unroll
    for (int k = 0; k < 8; ++k) visit(elements[k], k / 2 % 2, k / 4 * 2 + k % 2);
  }
};

/// Which lane of a quad holds a fragment's column, and which of that lane's four it is.
__device__ constexpr int holder_of(int column) { return column % 8 / 2; }
__device__ constexpr int place_of(int column) { return column / 8 * 2 + column % 2; }

/// A value for each of a fragment's columns. A lane finds its own four at `lane_in_quad()`.
template <class T>
using ByColumn = Vector<T, 4>[quad_size];

/// 16 rows of a matrix.
template <class T, int Fragments>
struct Strip {
  Fragment<T> fragments[Fragments] = {};

  /// Calls `visit(fragment, index)` for the first `count` fragments.
  template <class Visit>
  __device__ __forceinline__ void for_first(int count, Visit visit) {
#pragma unroll
    for (int f = 0; f < Fragments; ++f) {
      if (f < count) visit(fragments[f], f);
    }
  }

  /// This lane's row i, in a tile of which warp w has the rows from 16 w.
  __device__ __forceinline__ static int own_row(int i) {
    return static_cast<int>(threadIdx.x / warp_size) * fragment_side + Fragment<T>::row(i);
  }

  /// Calls `visit(element, row, column)` for each element of such a tile that this lane holds.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
    for_first(Fragments, [&](Fragment<T>& fragment, int f) {
      fragment.for_each_own(
          [&](T& element, int i, int j) { visit(element, own_row(i), f * fragment_side + Fragment<T>::column(j)); });
    });
  }
};

/// Adds a b^T to four sums, for 16 rows of a, 8 rows of b and a depth of 16 in f16.
__device__ __forceinline__ void mma(float* sums, const Parts& a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// The same for a depth of 8 in TF32.
__device__ __forceinline__ void mma_tf32(float* sums, const Parts& a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// The same for a depth of 8 in f64. The order of the depth is free, so a lane gives neighbouring columns of each row.
__device__ __forceinline__ void mma(double* sums, double2 upper, double2 lower, double2 b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(upper.x), "d"(lower.x), "d"(upper.y), "d"(lower.y), "d"(b.x), "d"(b.y));
}

/// A fragment that is ready to be multiplied. `Shared` is one that other warps can take as the right side.
template <class T>
struct Multiplicand;

/// Its values must be below 2^16, and are as good as floats down to about 2^-3.
template <>
struct Multiplicand<float> {
  Parts high, low;

  /// Four 8 x 8 matrices of each, as ldmatrix takes them.
  struct Shared {
    alignas(16) unsigned high[4][warp_size], low[4][warp_size];
  };

  __device__ __forceinline__ explicit Multiplicand(const Fragment<float>& x) { F16::split(x.elements, high, low); }
  __device__ __forceinline__ explicit Multiplicand(const Shared& from)
      : high(load<false>(from.high)), low(load<false>(from.low)) {}

  __device__ __forceinline__ void share(Shared& to) const {
#pragma unroll
    for (int k = 0; k < 4; ++k)
      to.high[k][threadIdx.x % warp_size] = high[k], to.low[k][threadIdx.x % warp_size] = low[k];
    __syncwarp();
  }

  /// c - this right^T
  [[nodiscard]] __device__ __forceinline__ Fragment<float> subtracted_from(Fragment<float> c,
                                                                           const Shared& right) const {
    return subtract(c, load<true>(right.high), load<true>(right.low));
  }

  /// c - this this^T
  [[nodiscard]] __device__ __forceinline__ Fragment<float> square_subtracted_from(Fragment<float> c) const {
    return subtract(c, high, low);
  }

 private:
  /// mma wants a side's registers next to each other, and takes them in another order for the right side.
  template <bool IsRight>
  __device__ __forceinline__ static Parts load(const unsigned (&matrices)[4][warp_size]) {
    const unsigned lane = threadIdx.x % warp_size, matrix = IsRight ? lane / 8 % 2 * 2 + lane / 16 : lane / 8;
    Parts parts;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(parts[0]), "=r"(parts[IsRight ? 2 : 1]), "=r"(parts[IsRight ? 1 : 2]), "=r"(parts[3])
                 : "r"(shared_address(&matrices[matrix][lane % 8 * quad_size]))
                 : "memory");
    return parts;
  }

  /// Tensor cores truncate their sums, so these start from zero, with the small terms first.
  [[nodiscard]] __device__ __forceinline__ Fragment<float> subtract(Fragment<float> c, const Parts& right_high,
                                                                    const Parts& right_low) const {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      float sums[4] = {};
      mma(sums, low, right_high[h], right_high[2 + h]);
      mma(sums, high, right_low[h], right_low[2 + h]);
      mma(sums, high, right_high[h], right_high[2 + h]);
#pragma unroll
      for (int k = 0; k < 4; ++k) c.elements[4 * h + k] -= sums[k];
    }
    return c;
  }
};

template <>
struct Multiplicand<double> {
  Fragment<double> x;

  struct Shared {
    double2 pairs[4][warp_size];
  };

  __device__ __forceinline__ explicit Multiplicand(const Fragment<double>& x) : x(x) {}
  __device__ __forceinline__ explicit Multiplicand(const Shared& from) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const double2 negated = from.pairs[k][threadIdx.x % warp_size];
      x.elements[2 * k] = -negated.x, x.elements[2 * k + 1] = -negated.y;
    }
  }

  [[nodiscard]] __device__ __forceinline__ double2 pair(int k) const {
    return {x.elements[2 * k], x.elements[2 * k + 1]};
  }

  __device__ __forceinline__ void share(Shared& to) const {
#pragma unroll
    for (int k = 0; k < 4; ++k) to.pairs[k][threadIdx.x % warp_size] = {-pair(k).x, -pair(k).y};
  }

  [[nodiscard]] __device__ __forceinline__ Fragment<double> subtracted_from(Fragment<double> c,
                                                                            const Shared& right) const {
#pragma unroll
    for (int k = 0; k < 4; ++k)
      mma(&c.elements[k % 2 * 4], pair(k / 2 * 2), pair(k / 2 * 2 + 1), right.pairs[k][threadIdx.x % warp_size]);
    return c;
  }

  [[nodiscard]] __device__ __forceinline__ Fragment<double> square_subtracted_from(Fragment<double> c) const {
#pragma unroll
    for (int k = 0; k < 4; ++k)
      mma(&c.elements[k % 2 * 4], pair(k / 2 * 2), pair(k / 2 * 2 + 1), {-pair(k).x, -pair(k).y});
    return c;
  }
};

}  // namespace kiln
