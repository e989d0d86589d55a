// What the variants on tensor cores share: the elimination of fused.cu, with a warp for each strip of 16 rows.
#pragma once

#include <kiln/strip_factor.cuh>

#include "rbf.cuh"

/// The covariances with each row and column multiplied by the one scale that all the rows need. Then u is that much
/// larger and w that much smaller, so only the variance has to be scaled back.
template <class T>
struct ScaledPrior {
  T scale;
  Rbf<T> rbf;
  T noise;

  __device__ ScaledPrior(T noise, T lengthscale, T variance)
      : scale(kiln::row_scale(fabs(variance) + fabs(noise))),
        rbf(variance * scale * scale, lengthscale),
        noise(noise * scale * scale) {}

  [[nodiscard]] __device__ __forceinline__ T unscaled(T square) const {
    const T inverse = kiln::reciprocal(scale);
    return square * inverse * inverse;
  }

  /// Turns the squared distances in strip number `own` into covariances, as far as the diagonal.
  template <int Fragments>
  __device__ __forceinline__ void apply(kiln::Strip<T, Fragments>& strip, int own) const {
    strip.for_first(own + 1, [&](kiln::Fragment<T>& fragment, int f) {
      fragment.for_each_own([&](T& element, int i, int j) {
        element = rbf(element);
        if (i == j / 2 && f == own && fragment.row(i) == fragment.column(j)) element += noise;
      });
    });
  }
};

/// Some points of D coordinates. Beyond the last, that one is repeated, so that spare rows and columns are finite.
template <class T, int D>
struct PointList {
  const T* first;
  int count;

  [[nodiscard]] __device__ __forceinline__ T coordinate(int point, int d) const {
    return d < D ? __ldg(first + static_cast<long long>(min(point, count - 1)) * D + d) : 0;
  }
};

/// `Depth` coordinates of the points of a strip's columns, in shared memory.
template <class T, int Depth, int Fragments>
struct ColumnPoints {
  static constexpr int step = Depth % 4 == 0 ? 4 : Depth < 4 ? Depth : 1;

  kiln::ByColumn<T> coordinates[Depth][Fragments];

  /// For a block's first `threads` threads, with a barrier after it.
  template <int D>
  __device__ __forceinline__ void load(PointList<T, D> points, int first_coordinate, int threads) {
    for (int i = static_cast<int>(threadIdx.x); i < Depth * Fragments * kiln::fragment_side; i += threads) {
      const int d = i % Depth, point = i / Depth, column = point % kiln::fragment_side;
      coordinates[d][point / kiln::fragment_side][kiln::holder_of(column)][kiln::place_of(column)] =
          points.coordinate(point, first_coordinate + d);
    }
  }

  /// Adds the squared differences from the points from `first_row`, in the first `count` fragments.
  template <int D>
  __device__ __forceinline__ void add_squares(kiln::Strip<T, Fragments>& strip, int count, PointList<T, D> rows,
                                              int first_row, int first_coordinate) const {
#pragma unroll 1
    for (int first = 0; first < Depth; first += step) {
      T own[2][step];
#pragma unroll
      for (int k = 0; k < 2 * step; ++k)
        own[k / step][k % step] = rows.coordinate(first_row + kiln::Fragment<T>::row(k / step), first_coordinate + first + k % step);
      strip.for_first(count, [&](kiln::Fragment<T>& fragment, int f) {
#pragma unroll
        for (int d = 0; d < step; ++d) {
          const kiln::Vector<T, 4> other = coordinates[first + d][f][kiln::lane_in_quad()];
          fragment.for_each_own([&](T& square, int i, int j) { square += (own[i][d] - other[j]) * (own[i][d] - other[j]); });
        }
      });
    }
  }
};

template <class T, int Fragments>
struct PosteriorFactor : kiln::StripFactor<T, Fragments> {
  kiln::ByColumn<T> weights[Fragments];  ///< w = L^-1 y
};

/// u . w and u . u for each row u of a strip of L. A lane has the totals of the row `row()`.
template <class T, int Fragments>
class RowSums {
 public:
  __device__ __forceinline__ explicit RowSums(PosteriorFactor<T, Fragments>& factor) : factor_(factor) {}

  __device__ __forceinline__ static int row() { return kiln::Fragment<T>::row(kiln::lane_in_quad() % 2); }
  /// Whether this is the one lane that writes that row's results.
  __device__ __forceinline__ static bool writes() { return kiln::lane_in_quad() < 2; }

  __device__ __forceinline__ void add(int panel, kiln::Fragment<T> l) {
    const kiln::Vector<T, 4> weights = factor_.weights[panel][kiln::lane_in_quad()];
    l.for_each_own([&](T u, int i, int j) { weighted_[i] += u * weights[j], squares_[i] += u * u; });
  }

  /// On the diagonal, what is left of the rows' targets gives that panel's weights.
  __device__ __forceinline__ void solve_weights(int panel, T target) const {
    const T left = target - weighted();
    kiln::Fragment<T> as_row{};
#pragma unroll
    for (int j = 0; j < 4; ++j) as_row(0, j) = __shfl_sync(kiln::all_lanes, left, as_row.column(j) % 8 * kiln::quad_size + j / 2);
    factor_.diagonals[panel].solve(as_row);
    if (kiln::quad_of_lane() == 0)
      factor_.weights[panel][kiln::lane_in_quad()] = {as_row(0, 0), as_row(0, 1), as_row(0, 2), as_row(0, 3)};
  }

  [[nodiscard]] __device__ __forceinline__ T weighted() const { return total(weighted_); }
  [[nodiscard]] __device__ __forceinline__ T squares() const { return total(squares_); }

 private:
  __device__ __forceinline__ static T total(const T (&parts)[2]) {
    const bool is_odd = kiln::lane_in_quad() % 2 != 0;
    const T half = (is_odd ? parts[1] : parts[0]) + __shfl_xor_sync(kiln::all_lanes, is_odd ? parts[0] : parts[1], 1);
    return half + __shfl_xor_sync(kiln::all_lanes, half, 2);
  }

  PosteriorFactor<T, Fragments>& factor_;
  T weighted_[2] = {};
  T squares_[2] = {};
};
