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

  /// Turns squared distances into covariances.
  __device__ __forceinline__ void apply(kiln::Fragment<T>& fragment, bool is_diagonal) const {
    fragment.for_each_own([&](T& element, int i, int j) {
      element = rbf(element);
      if (i == j / 2 && is_diagonal && fragment.row(i) == fragment.column(j)) element += noise;
    });
  }
};

/// Some points of D coordinates. Beyond the last, that one is repeated, so that spare rows and columns are finite.
/// The compiler may put a load off until after a barrier, unless the list `IsEager`.
template <class T, int D, bool IsEager = false>
struct PointList {
  const T* first;
  int count;

  [[nodiscard]] __device__ __forceinline__ T coordinate(int point, int d) const {
    const T* const at = first + static_cast<long long>(min(point, count - 1)) * D + d;
    return d >= D ? 0 : IsEager ? __ldca(at) : __ldg(at);
  }
};

/// `Depth` coordinates of the points of a lane's two rows.
template <class T, int Depth>
struct RowPoints {
  T coordinates[2][Depth];

  template <class Points>
  __device__ __forceinline__ RowPoints(Points points, int first_row, int first_coordinate) {
#pragma unroll
    for (int k = 0; k < 2 * Depth; ++k)
      coordinates[k / Depth][k % Depth] =
          points.coordinate(first_row + kiln::Fragment<T>::row(k / Depth), first_coordinate + k % Depth);
  }
};

/// `Depth` coordinates of the points of a strip's columns, in shared memory.
template <class T, int Depth, int Fragments>
struct ColumnPoints {
  kiln::ByColumn<T> coordinates[Depth][Fragments];

  /// For a block's first `Threads` threads, with a barrier after it.
  template <unsigned Threads, class Points>
  __device__ __forceinline__ void load(Points points, int first_coordinate) {
    constexpr int count = Depth * Fragments * kiln::fragment_side;
#pragma unroll 4
    for (int round = 0; round < kiln::ceil_div(count, Threads); ++round) {
      const unsigned i = round * Threads + threadIdx.x, d = i % Depth, point = i / Depth;
      const int column = static_cast<int>(point % kiln::fragment_side);
      const T value = points.coordinate(static_cast<int>(point), first_coordinate + static_cast<int>(d));
      if (i < count)
        coordinates[d][point / kiln::fragment_side][kiln::holder_of(column)][kiln::place_of(column)] = value;
    }
  }

  /// Adds to fragment number f the squared differences in `Count` coordinates, from the one at `first`.
  template <int Count>
  __device__ __forceinline__ void add_squares(kiln::Fragment<T>& fragment, int f, const RowPoints<T, Count>& rows,
                                              int first) const {
#pragma unroll
    for (int d = 0; d < Count; ++d) {
      const kiln::Vector<T, 4> columns = coordinates[first + d][f][kiln::lane_in_quad()];
      fragment.for_each_own([&](T& square, int i, int j) {
        square += (rows.coordinates[i][d] - columns[j]) * (rows.coordinates[i][d] - columns[j]);
      });
    }
  }
};

/// u . w and u . u for each row u of a strip of L, where w = L^-1 y. A lane has the totals of the row `row()`.
template <class T>
class RowSums {
 public:
  __device__ __forceinline__ static int row() { return kiln::Fragment<T>::row(kiln::lane_in_quad() % 2); }
  /// Whether this is the one lane that writes that row's results.
  __device__ __forceinline__ static bool writes() { return kiln::lane_in_quad() < 2; }

  /// `w` is that of the fragment's columns.
  __device__ __forceinline__ void add(kiln::Fragment<T> l, const kiln::ByColumn<T>& w) {
    const kiln::Vector<T, 4> weights = w[kiln::lane_in_quad()];
    l.for_each_own([&](T u, int i, int j) { weighted_[i] += u * weights[j], squares_[i] += u * u; });
  }

  /// On the diagonal, what is left of the rows' targets gives that panel's weights.
  __device__ __forceinline__ void solve_weights(const kiln::FragmentFactor<T>& diagonal, T target,
                                                kiln::ByColumn<T>& w) const {
    const T left = target - weighted();
    kiln::Fragment<T> as_row{};
#pragma unroll
    for (int j = 0; j < 4; ++j)
      as_row(0, j) = __shfl_sync(kiln::all_lanes, left, as_row.column(j) % 8 * kiln::quad_size + j / 2);
    diagonal.template solve<1>(as_row);
    if (kiln::quad_of_lane() == 0) w[kiln::lane_in_quad()] = {as_row(0, 0), as_row(0, 1), as_row(0, 2), as_row(0, 3)};
  }

  [[nodiscard]] __device__ __forceinline__ T weighted() const { return total(weighted_); }
  [[nodiscard]] __device__ __forceinline__ T squares() const { return total(squares_); }

 private:
  __device__ __forceinline__ static T total(const T (&parts)[2]) {
    const bool is_odd = kiln::lane_in_quad() % 2 != 0;
    const T half = (is_odd ? parts[1] : parts[0]) + __shfl_xor_sync(kiln::all_lanes, is_odd ? parts[0] : parts[1], 1);
    return half + __shfl_xor_sync(kiln::all_lanes, half, 2);
  }

  T weighted_[2] = {};
  T squares_[2] = {};
};
