// A warp's 32 x 32 matrix. Tensor cores multiply it as fragments. It is factored or solved with a row in each lane, which
// takes no shuffles and lets all lanes read the same multipliers. Shared memory turns the one form into the other.
#pragma once

#include <kiln/math.cuh>
#include <kiln/mma.cuh>

namespace kiln {

template <class T>
using Row = Vector<T, warp_size>;

/// The whole vectors that hold a shared row's elements from `first`. The compiler would cut the first one into pieces.
template <class T>
__device__ __forceinline__ Row<T> read_from(const Row<T>& shared, int first) {
  Row<T> row;
#pragma unroll
  for (int k = first * sizeof(T) / 16; k < sizeof(row) / 16; ++k) {
    uint4& piece = reinterpret_cast<uint4*>(&row)[k];
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(piece.x), "=r"(piece.y), "=r"(piece.z), "=r"(piece.w)
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(&shared)) + 16 * k)
                 : "memory");
  }
  return row;
}

template <class T>
struct Square {
  Fragment<T> fragments[2][2] = {};

  /// Calls `visit(fragment, i, j)`. `Lower` leaves out the one above the diagonal.
  template <bool Lower = false, class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (!Lower || k != 1) visit(fragments[k / 2][k % 2], k / 2, k % 2);
    }
  }
};

/// A square in shared memory: as elements, as an operand of products, or as a factor. Whole warps call its functions.
template <class T>
class SharedSquare {
 public:
  __device__ __forceinline__ void store(Square<T> square) {
    __syncwarp();
    for_each_pair(square, [](Vector<T, 2>& stored, T& first, T& second) { stored = {first, second}; });
    __syncwarp();
  }

  __device__ __forceinline__ void store(const Row<T>& row) {
    __syncwarp();
#pragma unroll
    for (int j = 0; j < warp_size; j += width) at<width>(lane(), j) = reinterpret_cast<const Vector<T>&>(row[j]);
    __syncwarp();
  }

  [[nodiscard]] __device__ __forceinline__ Square<T> square() {
    Square<T> square;
    for_each_pair(square, [](Vector<T, 2> stored, T& first, T& second) { first = stored[0], second = stored[1]; });
    return square;
  }

  [[nodiscard]] __device__ __forceinline__ Row<T> row() {
    Row<T> row;
#pragma unroll
    for (int j = 0; j < warp_size; j += width) reinterpret_cast<Vector<T>&>(row[j]) = at<width>(lane(), j);
    return row;
  }

  __device__ __forceinline__ void make_operand() {
    Square<T> elements = square();
    __syncwarp();
    elements.for_each([&](const Fragment<T>& fragment, int i, int j) { Multiplicand<T>(fragment).share(operands_[i][j]); });
  }

  /// c -= this right^T, for two operands.
  template <bool Lower = false>
  __device__ __forceinline__ void subtract_from(Square<T>& c, const SharedSquare& right) const {
#pragma unroll 1
    for (int k = 0; k < 2; ++k) {
      c.template for_each<Lower>([&](Fragment<T>& fragment, int i, int j) {
        fragment = Multiplicand<T>(operands_[i][k]).subtracted_from(fragment, right.operands_[j][k]);
      });
    }
  }

  /// Turns the first `order` columns of the lower triangle into a factor, and eliminates along with them a column of which
  /// each lane has one `side`. Gives the pivot of this lane's row.
  __device__ __forceinline__ T factor(int order, T& side) {
    Row<T> a = row();
    __syncwarp();
    T own_pivot = 1;
#pragma unroll
    for (int j = 0; j < warp_size; ++j) {
      if (j % 8 == 0 && j >= order) break;
      columns_[j][lane()] = a[j];
      const T pivot = __shfl_sync(all_lanes, a[j], j), leading_side = __shfl_sync(all_lanes, side, j);
      const T multiplier = j < order ? a[j] * quick_reciprocal(pivot) : 0;
      __syncwarp();
      eliminate(a, j, multiplier, read_from(columns_[j], j + 1));
      if (lane() > j) side -= multiplier * leading_side;
      if (lane() == j) own_pivot = pivot;
    }
    __syncwarp();
    columns_[lane()][lane()] = lane() < order ? quick_reciprocal(own_pivot) : 0;
    return own_pivot;
  }

  /// Eliminates a row below a factor. Element j is then that of L, times the root of pivot j.
  __device__ __forceinline__ void solve(Row<T>& a, int order) const {
    Row<T> next = read_from(columns_[0], 0);
#pragma unroll
    for (int j = 0; j < warp_size; ++j) {
      if (j % 8 == 0 && j >= order) break;
      const Row<T> column = next;
      if (j + 1 < warp_size) next = read_from(columns_[j + 1], j + 1);
      eliminate(a, j, a[j] * column[j], column);
    }
  }

 private:
  static constexpr int width = Vector<T>::size;

  __device__ __forceinline__ static int lane() { return static_cast<int>(threadIdx.x % warp_size); }

  /// Each row's vectors are in another order, so that neither form has bank conflicts.
  template <int Count>
  __device__ __forceinline__ Vector<T, Count>& at(int row, int column) {
    return reinterpret_cast<Vector<T, Count>&>(columns_[row][column ^ (__brev(row) >> 29) * width]);
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_pair(Square<T>& square, Visit visit) {
    square.for_each([&](Fragment<T>& fragment, int i, int j) {
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        visit(at<2>(i * fragment_side + fragment.row(k / 2), j * fragment_side + fragment.column(k % 2 * 2)),
              fragment(k / 2, k % 2 * 2), fragment(k / 2, k % 2 * 2 + 1));
      }
    });
  }

  __device__ __forceinline__ static void eliminate(Row<T>& a, int j, T multiplier, const Row<T>& column) {
#pragma unroll
    for (int k = j + 1; k < warp_size; ++k) a[k] -= multiplier * column[k];
  }

  union {
    Row<T> columns_[warp_size];  ///< of a factor, unscaled, with the reciprocals of the pivots on the diagonal
    typename Multiplicand<T>::Shared operands_[2][2];
  };
};

}  // namespace kiln
