// A = L L^T with a block for each matrix, which is read once, factored in registers, and written once.
#include <kiln/factor.cuh>

/// Writes each panel as it comes, which needs rows that are whole vectors.
template <class T, int N>
struct LowerTriangle {
  using Piece = kiln::Vector<T>;
  T* l;

  __device__ __forceinline__ void begin(int, const kiln::DiagonalBlock<T>&) const {}

  __device__ __forceinline__ void take(int, int row, int first, const kiln::DiagonalBlock<T>&,
                                       const kiln::PanelRow<T>& values) const {
    if (row >= N) return;
#pragma unroll
    for (int j = 0; j < kiln::panel_width; j += Piece::size) {
      Piece piece;
#pragma unroll
      for (int k = 0; k < Piece::size; ++k) piece[k] = first + j + k <= row ? values[j + k] : T(0);
      if (first + j < N) *reinterpret_cast<Piece*>(l + row * N + first + j) = piece;
    }
    if (row < first + kiln::panel_width) return;
    // The mirror image of what was just written.
#pragma unroll
    for (int j = 0; j < kiln::panel_width; ++j) l[(first + j) * N + row] = 0;
  }

  template <int Threads>
  __device__ __forceinline__ void finish() const {}
};

/// Gathers the triangle in dynamic shared memory, and writes the whole matrix coalesced.
template <class T, int N>
struct StagedTriangle {
  T* l;

  __device__ __forceinline__ static T* staged_row(int row) {
    extern __shared__ __align__(16) unsigned char triangle_memory[];
    return reinterpret_cast<T*>(triangle_memory) + row * (row + 1) / 2;
  }

  __device__ __forceinline__ void begin(int, const kiln::DiagonalBlock<T>&) const {}

  __device__ __forceinline__ void take(int, int row, int first, const kiln::DiagonalBlock<T>&,
                                       const kiln::PanelRow<T>& values) const {
#pragma unroll
    for (int j = 0; j < kiln::panel_width; ++j) {
      if (row < N && first + j <= row) staged_row(row)[first + j] = values[j];
    }
  }

  template <int Threads>
  __device__ __forceinline__ void finish() const {
    __syncthreads();
#pragma unroll 8
    for (unsigned i = threadIdx.x; i < N * N; i += Threads) l[i] = i % N <= i / N ? staged_row(i / N)[i % N] : T(0);
  }
};

template <class T, int N, bool Staged>
struct Output : LowerTriangle<T, N> {};

template <class T, int N>
struct Output<T, N, true> : StagedTriangle<T, N> {};

/// Only the lower triangle of `a` is read. `info` gets the first bad pivot, if any.
template <class T, int N, int Threads, int Depth, int BlocksPerSm, bool Staged>
__global__ void __launch_bounds__(Threads, BlocksPerSm)
    cholesky(const T* __restrict__ a, T* __restrict__ l, int* __restrict__ info) {
  static_assert(sizeof(T) >= 4, "a factorisation needs float or double");
  constexpr int columns = kiln::ceil_div(N, kiln::panel_width) * kiln::panel_width;
  constexpr int tile_height = Threads / kiln::panel_width;
  const long long offset = static_cast<long long>(blockIdx.x) * N * N;

  kiln::RegisterMatrix<T, kiln::ceil_div(columns, tile_height) * tile_height, columns, Threads, Depth, true> matrix;
  matrix.for_each([&, from = a + offset](T& element, int row, int column) {
    element = row < N && column <= row ? from[row * N + column] : T(0);
  });
  Output<T, N, Staged> output{{l + offset}};
  const int bad_pivot = kiln::factor(matrix, N, output);
  output.template finish<Threads>();
  if (bad_pivot != 0) info[blockIdx.x] = bad_pivot;
}
