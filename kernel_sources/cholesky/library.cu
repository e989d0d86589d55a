// cuSOLVER factors the upper triangle of a row-major matrix much faster than the lower, so the matrix is turned over on
// the way in, and the factor on the way out.
#include <kiln/math.cuh>

constexpr int tile_side = 32;
constexpr int tile_rows = 4;  // of threads

/// With `ToUpper`, writes the lower triangle of `from` as the upper one of `to`. Without, it does the reverse and
/// clears the upper triangle, and the two may be one matrix. A block takes a tile of the lower triangle and its mirror
/// image.
template <class T, bool ToUpper>
__global__ void __launch_bounds__(tile_side* tile_rows) mirror_triangle(const T* from, T* to, int n) {
  __shared__ T tile[tile_side][tile_side + 1];
  const int tiles = kiln::ceil_div(n, tile_side);
  const int low = blockIdx.x / tiles % tiles * tile_side, high = blockIdx.x % tiles * tile_side;
  if (high > low) return;
  const long long start = static_cast<long long>(blockIdx.x / tiles / tiles) * n * n;
  const int top = ToUpper ? low : high, left = ToUpper ? high : low, j = threadIdx.x;
  const auto at = [&](long long row, int column) { return start + row * n + column; };

#pragma unroll
  for (int k = 0; k < tile_side; k += tile_rows) {
    const int i = k + threadIdx.y;
    if (top + i < n && left + j < n) tile[i][j] = from[at(top + i, left + j)];
  }
  __syncthreads();
#pragma unroll
  for (int k = 0; k < tile_side; k += tile_rows) {
    const int i = k + threadIdx.y;
    if (left + i < n && top + j < n) to[at(left + i, top + j)] = ToUpper || top + j <= left + i ? tile[j][i] : 0;
    if (!ToUpper && top != left && left + j < n) to[at(top + i, left + j)] = 0;
  }
}
