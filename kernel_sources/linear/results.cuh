#pragma once

#include <kiln/tma.cuh>
#include <kiln/wgmma.cuh>

/// A warp's strip of a finished tile, rounded to 16 bits. It waits in registers and goes out `Stretch` columns at a
/// time, so the next tile's products need not wait for it. Aligned rows go out in the background.
template <kiln::Input Type, bool Aligned, int Columns, int Stretch>
class PendingResults {
 public:
  /// In pairs, and padded against bank conflicts.
  using Row = unsigned[Stretch / 2 + 4];

  /// `staging` has a row in shared memory for each of the tile's.
  __device__ __forceinline__ PendingResults(Row* staging, unsigned short* y, int m, int n)
      : staging_(staging + own_first_row()), y_(y), m_(m), n_(n) {}

  __device__ __forceinline__ void take(const kiln::Accumulator<Columns>& sums, int first_row, int first_column) {
    store_all();
#pragma unroll
    for (int k = 0; k < Columns / 2; k += 2) {
      const auto& elements = sums.fragments[k / 8].elements;
      pairs_[k / 2] = rounded_pair(elements[k % 8], elements[k % 8 + 1]);
    }
    row_ = first_row + own_first_row(), column_ = first_column, stretches_ = Columns / Stretch;
  }

  __device__ __forceinline__ void store_one() {
    if (stretches_ == 0) return;
    stage();
    copy_out(y_ + static_cast<long long>(row_) * n_ + column_, min(m_ - row_, kiln::fragment_side), n_ - column_);
    // Moving the rest down keeps every index a constant.
#pragma unroll
    for (int k = Stretch / 4; k < Columns / 4; ++k) pairs_[k - Stretch / 4] = pairs_[k];
    column_ += Stretch, --stretches_;
  }

  __device__ __forceinline__ void store_all() {
#pragma unroll
    for (int stretch = 0; stretch < Columns / Stretch; ++stretch) store_one();
  }

 private:
  __device__ __forceinline__ static int own_first_row() { return kiln::warp_index() * kiln::fragment_side; }

  __device__ __forceinline__ static unsigned rounded_pair(float first, float second) {
    if constexpr (Type == kiln::Input::f16) return kiln::F16::pair(first, second);
    unsigned packed;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(second), "f"(first));
    return packed;
  }

  __device__ __forceinline__ void stage() {
    const unsigned lane = threadIdx.x % kiln::warp_size;
    if constexpr (Aligned) kiln::wait_for_stores_to_read();
    __syncwarp();
#pragma unroll
    for (int k = 0; k < Stretch / 4; k += 4) {
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(
                       kiln::shared_address(&staging_[lane % 16][2 * k + lane / 16 * 4])),
                   "r"(pairs_[k]), "r"(pairs_[k + 1]), "r"(pairs_[k + 2]), "r"(pairs_[k + 3])
                   : "memory");
    }
    if constexpr (Aligned) kiln::order_shared_before_copies();
    __syncwarp();
  }

  __device__ __forceinline__ void copy_out(unsigned short* corner, int rows, int columns) const {
    const int lane = threadIdx.x % kiln::warp_size;
    const long long stride = n_;
    if constexpr (Aligned) {
      if (lane < rows && columns > 0)
        kiln::store_in_background(corner + lane * stride, staging_[lane], 2 * min(columns, Stretch));
    } else {
      for (int row = 0; row < rows; ++row) {
        const auto* from = reinterpret_cast<const unsigned short*>(staging_[row]);
#pragma unroll
        for (int j = 0; j < Stretch; j += kiln::warp_size) {
          if (j + lane < columns) corner[row * stride + j + lane] = from[j + lane];
        }
      }
    }
  }

  Row* staging_;
  unsigned short* y_;
  int m_, n_;
  unsigned pairs_[Columns / 4];
  int row_ = 0, column_ = 0, stretches_ = 0;
};
