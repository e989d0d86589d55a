// C = A B, for row-major matrices of any shape.
#include <kiln/math.cuh>
#include <kiln/product.cuh>

/// A block for each tile of C. `WidthA` must divide k, and `WidthB` n: each is 1 or a whole 16-byte vector.
template <class T, int Rows, int Columns, int OwnRows, int OwnColumns, int Depth, int BlocksPerSm, int WidthA,
          int WidthB>
__global__ void __launch_bounds__(Rows / OwnRows * (Columns / OwnColumns), BlocksPerSm)
    matmul(const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c, int m, int n, int k) {
  using Tile = kiln::ProductTile<T, Rows, Columns, OwnRows, OwnColumns, Depth>;
  using Run = typename Tile::Run;
  using A = typename Tile::template Left<kiln::Along::depth, WidthA>;
  using B = typename Tile::template Right<kiln::Along::extent, WidthB>;
  static_assert(WidthB == 1 || WidthB == Run::size, "C is stored by the element or by the 16-byte vector");
  const unsigned across = kiln::ceil_div(n, Columns);
  const long long first_row = blockIdx.x / across * Rows;
  const int first_column = blockIdx.x % across * Columns;
  const int rows = m - first_row;
  const int columns = n - first_column;

  Tile tile;
  tile.template accumulate<1>(A(a + first_row * k, k, rows), B(b + first_column, n, columns), k);

  T* corner = c + first_row * n + first_column;
  tile.for_each_run([&](const Run& run, int row, int column) {
    T* to = corner + static_cast<long long>(row) * n + column;
    if constexpr (WidthB == 1) {
      for (int j = 0; j < Run::size; ++j) {
        if (row < rows && column + j < columns) to[j] = run[j];
      }
    } else if (row < rows && column < columns) {
      *reinterpret_cast<Run*>(to) = run;
    }
  });
}
