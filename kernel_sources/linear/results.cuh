#pragma once

#include <kiln/tma.cuh>

#include "tiling.cuh"

template <kiln::Input Type>
__device__ __forceinline__ unsigned rounded_pair(float first, float second) {
  if constexpr (Type == kiln::Input::f16) return kiln::F16::pair(first, second);
  unsigned packed;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(second), "f"(first));
  return packed;
}

/// A warp's strip of a finished tile, rounded to 16 bits. It waits in registers and goes out `Stretch` columns at a
/// time, so the next tile's products need not wait for it. Aligned rows go out in the background.
template <kiln::Input Type, bool Aligned, int Columns, int Stretch>
class PendingResults {
 public:
  /// `staging` has a `Row` in shared memory for each of the tile's.
  __device__ __forceinline__ PendingResults(void* staging, unsigned short* y, int n)
      : staging_(static_cast<Row*>(staging)), y_(y), n_(n) {}

  __device__ __forceinline__ void take(const kiln::Accumulator<Columns>& sums, Span rows, Span columns) {
    store_all();
#pragma unroll
    for (int k = 0; k < Columns / 2; k += 2) {
      const auto& elements = sums.fragments[k / 8].elements;
      pairs_[k / 2] = rounded_pair<Type>(elements[k % 8], elements[k % 8 + 1]);
    }
    rows_ = rows, columns_ = columns, stretches_ = Columns / Stretch;
  }

  __device__ __forceinline__ void store_one() {
    if (stretches_ == 0) return;
    stage();
    copy_out();
    // Moving the rest down keeps every index a constant.
#pragma unroll
    for (int k = Stretch / 4; k < Columns / 4; ++k) pairs_[k - Stretch / 4] = pairs_[k];
    columns_ = {columns_.first + Stretch, columns_.count - Stretch, columns_.repeated - Stretch};
    --stretches_;
  }

  __device__ __forceinline__ void store_all() {
#pragma unroll
    for (int stretch = 0; stretch < Columns / Stretch; ++stretch) store_one();
  }

 private:
  /// In pairs, and padded against bank conflicts.
  using Row = unsigned[Stretch / 2 + 4];

  __device__ __forceinline__ static int own_first_row() { return kiln::warp_index() * kiln::fragment_side; }

  __device__ __forceinline__ void stage() {
    const unsigned lane = threadIdx.x % kiln::warp_size;
    if constexpr (Aligned) kiln::wait_for_stores_to_read();
    __syncwarp();
#pragma unroll
    for (int k = 0; k < Stretch / 4; k += 4) {
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(
                       kiln::shared_address(&staging_[own_first_row() + lane % 16][2 * k + lane / 16 * 4])),
                   "r"(pairs_[k]), "r"(pairs_[k + 1]), "r"(pairs_[k + 2]), "r"(pairs_[k + 3])
                   : "memory");
    }
    if constexpr (Aligned) kiln::order_shared_before_copies();
    __syncwarp();
  }

  __device__ __forceinline__ void copy_out() const {
    const int lane = threadIdx.x % kiln::warp_size;
    const int top = max(own_first_row(), rows_.repeated),
              bottom = min(own_first_row() + kiln::fragment_side, rows_.count);
    const int left = max(columns_.repeated, 0), right = min(columns_.count, Stretch);
    const auto from = [&](int row) { return reinterpret_cast<const unsigned short*>(staging_[row]); };
    const auto to = [&](int row) { return y_ + static_cast<long long>(rows_.first + row) * n_ + columns_.first; };
    if constexpr (Aligned) {
      if (const int row = top + lane; row < bottom && left < right)
        kiln::store_in_background(to(row) + left, from(row) + left, 2 * (right - left));
    } else {
#pragma unroll 4
      for (int row = top; row < bottom; ++row) {
#pragma unroll
        for (int round = 0; round < Stretch / kiln::warp_size; ++round) {
          const int j = round * kiln::warp_size + lane;
          if (left <= j && j < right) to(row)[j] = from(row)[j];
        }
      }
    }
  }

  Row* staging_;
  unsigned short* y_;
  int n_;
  unsigned pairs_[Columns / 4];
  Span rows_{}, columns_{};  ///< the columns from those of the next stretch
  int stretches_ = 0;
};
