#pragma once

#include "rbf.cuh"

/// One batch entry's n training points, followed by m test points. Beyond those the last is repeated, so that the spare
/// rows and columns of a tile hold finite numbers.
template <class T, int D>
struct Points {
  const T* train;
  const T* test;
  int n;
  int m;

  __device__ __forceinline__ const T* operator[](int i) const {
    return i < n ? train + static_cast<long long>(i) * D : test + static_cast<long long>(min(i - n, m - 1)) * D;
  }
};

/// Fills a tile in registers with the covariances between the points from `first_row` and those from `first_column`.
template <class Tile, class T, int D>
__device__ __forceinline__ void build_covariances(Tile& tile, const Points<T, D>& points, int first_row,
                                                  int first_column, Rbf<T> rbf) {
  constexpr int chunk = D * sizeof(T) < 32 ? D : 32 / sizeof(T);
  __shared__ alignas(16) T staged[chunk][Tile::rows + Tile::columns];

  tile.for_each([](T& square, int, int) { square = 0; });
#pragma unroll 1
  for (int first = 0; first < D; first += chunk) {
    const int count = min(chunk, D - first);
    if (first > 0) __syncthreads();
#pragma unroll
    for (int round = 0; round < kiln::ceil_div(Tile::rows + Tile::columns, Tile::threads); ++round) {
      const int i = round * Tile::threads + threadIdx.x;
      const T* point = points[i < Tile::rows ? first_row + i : first_column + i - Tile::rows] + first;
#pragma unroll
      for (int d = 0; d < chunk; ++d) {
        if (i < Tile::rows + Tile::columns && d < count) staged[d][i] = __ldg(point + d);
      }
    }
    __syncthreads();
#pragma unroll 1
    for (int d = 0; d < count; ++d) {
      tile.for_each([&](T& square, int row, int column) {
        const T difference = staged[d][row] - staged[d][Tile::rows + column];
        square += difference * difference;
      });
    }
  }
  tile.for_each([&](T& element, int, int) { element = rbf(element); });
}
