// A Cholesky factorisation in registers, with a warp for each strip of 16 rows and the updates on tensor cores.
//
// For each panel of 16 columns, one warp factors the fragment on the diagonal. The warps below it solve their own
// fragments against that, share them, and subtract the products from the rest of their strips. The next diagonal has
// only one product to subtract, so it is factored while the others are still at theirs. Strips below the square come
// out solved, and can follow later with no barriers.
#pragma once

#include <kiln/barrier.cuh>
#include <kiln/math.cuh>
#include <kiln/mma.cuh>

namespace kiln {

/// The power of two that a row and its column must be multiplied by, so that the row of L fits a Multiplicand.
/// `diagonal` is A_ii or a bound on it, and its root bounds that row.
__device__ __forceinline__ float row_scale(float diagonal) {
  const int exponent = static_cast<int>(__float_as_uint(diagonal) >> 23 & 0xff) - 127;
  return __int_as_float((127 + 14 - (exponent >> 1)) << 23);
}
__device__ __forceinline__ double row_scale(double) { return 1; }

/// Leaves the least of the bad pivots in `info`, which starts at 0. `pivot` counts from 1 after `first`, and is 0 for
/// none.
__device__ __forceinline__ void keep_first_pivot(int* info, int pivot, int first) {
  if (pivot != 0 && atomicCAS(info, 0, first + pivot) != 0) atomicMin(info, first + pivot);
}

/// 1 / x to about a unit in the last place, with no branch for subnormal numbers.
__device__ __forceinline__ float quick_reciprocal(float x) { return reciprocal(x); }
__device__ __forceinline__ double quick_reciprocal(double x) {
  double rough;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(x));
  const double error = fma(-x, rough, 1.0);
  return error == error ? fma(rough, fma(error, error, error), rough) : rough;
}

/// Likewise the root.
__device__ __forceinline__ float quick_sqrt(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ double quick_sqrt(double x) { return sqrt(x); }

struct IgnoreHalves {
  __device__ __forceinline__ void operator()(int) const {}
};

/// The factor of one fragment, as the steps of an elimination.
template <class T>
class FragmentFactor {
 public:
  /// Eliminates the first `order` columns of a fragment's lower triangle. Gives the first pivot that is not positive,
  /// counting from 1, or else 0. It calls `after_half(half)` once it has written what that half of `solve` reads.
  /// `IsWhole` promises that the order is at least a fragment's.
  template <bool IsWhole = false, class AfterHalf = IgnoreHalves>
  __device__ __forceinline__ int factor(Fragment<T>& a, int order, AfterHalf after_half = {}) {
    if (!IsWhole && order < fragment_side) {
      a.for_each_own([&](T& element, int i, int j) {
        if (a.row(i) >= order) element = a.row(i) == a.column(j) ? 1 : 0;
      });
    }
    const int own_column = static_cast<int>(threadIdx.x % fragment_side);
    T own_pivot = 1;
    const auto eliminate_pair = [&](int j) {
      const auto from_row = [&](int i, int quad, int next) {
        return __shfl_sync(all_lanes, a(i, place_of(j) + next), quad * quad_size + holder_of(j));
      };
      const T first = from_row(j / 8, j % 8, 0), between = from_row(j / 8, j % 8 + 1, 0);
      const T first_inverse = quick_reciprocal(first), ratio = between * first_inverse;
      const T second = from_row(j / 8, j % 8 + 1, 1) - between * ratio, second_inverse = quick_reciprocal(second);
      Step step{};
#pragma unroll
      for (int k = place_of(j); k < 4; ++k) {
        const int column = Fragment<T>::column(k);
        const T left = from_row(k / 2, column % 8, 0), right = from_row(k / 2, column % 8, 1) - left * ratio;
        if (k / 2 > j / 8 || column > j) step.first[k] = left * first_inverse;
        if (k / 2 > j / 8 || column > j + 1) step.second[k] = right * second_inverse;
      }
#pragma unroll
      for (int i = j / 8; i < 2; ++i) {
        const T left = from_row(i, quad_of_lane(), 0);
        step.apply(a, i, j, left, from_row(i, quad_of_lane(), 1) - left * ratio);
      }
      if (quad_of_lane() == 0) steps_[j / 2][lane_in_quad()] = step;
      if (own_column / 2 == j / 2) own_pivot = own_column == j ? first : second;
    };
#pragma unroll
    for (int j = 0; j < half_side; j += 2) eliminate_pair(j);
    after_half(0);
    // The branch also keeps the compiler from putting off the first half's stores until the end.
    if (order > half_side) {
#pragma unroll
      for (int j = half_side; j < fragment_side; j += 2) eliminate_pair(j);
    } else if (quad_of_lane() < half_side / 2) {
      steps_[half_side / 2 + quad_of_lane()][lane_in_quad()] = {};
    }
    // The root of the very reciprocal that was used, so that its error acts as a change in this pivot alone.
    const T scale = IsWhole || own_column < order ? quick_sqrt(quick_reciprocal(own_pivot)) : 0;
    if (threadIdx.x % warp_size < fragment_side) scales_[holder_of(own_column)][place_of(own_column)] = scale;
    after_half(1);
    return __ffs(static_cast<int>(__ballot_sync(all_lanes, !(own_pivot > 0))));
  }

  /// Turns what `factor` left into L. Above the diagonal it means nothing.
  __device__ __forceinline__ void scale(Fragment<T>& a) const {
    const Vector<T, 4> scales = scales_[lane_in_quad()];
    a.for_each_own([&](T& element, int, int k) { element *= scales[k]; });
  }

  /// a = a L^-T, with zeros in the columns past the order. `Rows` is how many of a lane's two rows matter.
  template <int Rows = 2, class BeforeHalf = IgnoreHalves>
  __device__ __forceinline__ void solve(Fragment<T>& a, BeforeHalf before_half = {}) const {
#pragma unroll
    for (int j = 0; j < fragment_side; j += 2) {
      if (j % half_side == 0) before_half(j / half_side);
      const Step step = steps_[j / 2][lane_in_quad()];
#pragma unroll
      for (int i = 0; i < Rows; ++i) {
        const T left = a(i, place_of(j)), right = a(i, place_of(j) + 1) - left * step.first[place_of(j) + 1];
        const auto from_holder = [&](T value) { return __shfl_sync(all_lanes, value, holder_of(j), quad_size); };
        if (j + 2 < fragment_side) step.apply(a, i, j, from_holder(left), from_holder(right));
        if (j + 2 == fragment_side) a(i, 3) = right;
      }
    }
    scale(a);
  }

 private:
  static constexpr int half_side = fragment_side / 2;

  /// The multipliers of two neighbouring columns in a lane's later ones, and zero in its others. One lane holds both
  /// columns, so a step waits for only one round of shuffles.
  struct Step {
    Vector<T, 4> first, second;

    /// To a lane's row i, which has `left` and `right` in the columns from j.
    __device__ __forceinline__ void apply(Fragment<T>& a, int i, int j, T left, T right) const {
#pragma unroll
      for (int k = place_of(j); k < 4; ++k) a(i, k) = a(i, k) - left * first[k] - right * second[k];
    }
  };

  Step steps_[fragment_side / 2][quad_size];
  ByColumn<T> scales_;  ///< 1 / L_jj
};

/// The factor of a square of `Fragments` strips, in shared memory.
template <class T, int Fragments>
struct StripFactor {
  FragmentFactor<T> diagonals[Fragments];
  typename Multiplicand<T>::Shared below[Fragments > 1 ? Fragments*(Fragments - 1) / 2 : 1];  ///< by columns

  /// Turns the first `order` columns of strip number `own` into those of L. With `is_factoring`, all of the Group's
  /// warps call it together, and the first of them have the square. Without, the factor is finished and the strip lies
  /// below it.
  ///
  /// Each fragment of L goes to `on_diagonal(panel, l)` or `on_below(panel, l, multiplicand)`. What the first writes,
  /// all warps see in the second. It gives this strip's first bad pivot, counting from 1, or else 0.
  template <class Group, class OnDiagonal, class OnBelow>
  __device__ __forceinline__ int eliminate(Strip<T, Fragments>& strip, int own, int order, bool is_factoring,
                                           OnDiagonal on_diagonal, OnBelow on_below) {
    const int panels = ceil_div(order, fragment_side), last = min(own, panels - 1);
    auto* column = below;
    int bad_pivot = 0;
    // Each update moves the strip one fragment to the left, so the loop need not be unrolled.
#pragma unroll 1
    for (int panel = 0; panel < panels; column += Fragments - ++panel) {
      Fragment<T> l = strip.fragments[0];
      if (own == panel) bad_pivot = diagonals[panel].factor(l, order - panel * fragment_side);
      if (is_factoring) Group::sync();
      if (own == panel) diagonals[panel].scale(l), on_diagonal(panel, l);
      if (own > panel) diagonals[panel].solve(l);
      const Multiplicand<T> left(l);
      if (own > panel && own < panels) left.share(column[own - panel - 1]);
      if (is_factoring) Group::sync();
      if (own <= panel) continue;
#pragma unroll
      for (int f = 1; f < Fragments; ++f) {
        if (panel + f > last) break;
        strip.fragments[f - 1] = left.subtracted_from(strip.fragments[f], column[f - 1]);
      }
      on_below(panel, l, left);
    }
    return bad_pivot != 0 ? own * fragment_side + bad_pivot : 0;
  }
};

}  // namespace kiln
