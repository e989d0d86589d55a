// Hopper's asynchronous matrix product, for a warpgroup of four warps. It needs `-arch=sm_90a`.
#pragma once

#include <kiln/mma.cuh>
#include <kiln/pipeline.cuh>

namespace kiln {

constexpr int warpgroup_size = 4 * warp_size;
constexpr int warpgroup_rows = 4 * fragment_side;

/// What tensor cores multiply. One instruction takes 32 bytes of each row.
enum class Input { f16, bf16, tf32, e4m3 };

/// Where some rows of an operand lie in shared memory.
struct Descriptor {
  unsigned long long bits;

  /// Each eight rows of 16 bytes are contiguous, and the next 16 bytes of a row are `stride` bytes further on.
  __device__ __forceinline__ static Descriptor unswizzled(const void* first_row, unsigned long long stride) {
    return {start_of(first_row) | stride / 16 << 16 | 8ULL << 32};
  }

  /// Rows of 128 bytes from a multiple of 1024, as a tensor map with `swizzle: 128` writes them.
  __device__ __forceinline__ static Descriptor swizzled(const void* first_row) {
    return {start_of(first_row) | 1 << 16 | 64ULL << 32 | 1ULL << 62};
  }

  [[nodiscard]] __device__ __forceinline__ Descriptor after(unsigned bytes) const { return {bits + bytes / 16}; }

 private:
  __device__ __forceinline__ static unsigned start_of(const void* row) { return shared_address(row) / 16 % (1 << 14); }
};

/// 64 rows of sums in a warpgroup's registers, with a strip for each warp.
template <int Columns>
struct Accumulator : Strip<float, Columns / fragment_side> {
  static_assert(Columns == 32 || Columns == 64 || Columns == 128 || Columns == 256);

  /// Adds left right^T, or with `Adds` false sets that. Calls go between `begin` and `finish`.
  template <Input Type, bool Adds = true>
  __device__ __forceinline__ void multiply(Descriptor left, Descriptor right);

  __device__ __forceinline__ void begin() {
    keep_in_order();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  }

  __device__ __forceinline__ void finish() {
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    keep_in_order();
  }

  /// In place of `finish`, it waits only for the products from before the last `begin`, so that the tensor cores never
  /// run dry. The sums may not be read until a `finish`.
  __device__ __forceinline__ void finish_previous() {
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
  }

 private:
  /// The compiler does not know that the sums change in the background, and would move their uses.
  __device__ __forceinline__ void keep_in_order() {
    this->for_each([](float& sum, int, int) { asm volatile("" : "+f"(sum)); });
  }
};

// The instruction names each register, and its text must be a literal.
// clang-format off
#define KILN_TEN(tens) ", %" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, %" #tens "5, %" #tens "6, %" #tens "7, %" #tens "8, %" #tens "9"
#define KILN_FIRST_TEN "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9"
#define KILN_THIRTY KILN_FIRST_TEN KILN_TEN(1) KILN_TEN(2)
#define KILN_SIXTY KILN_THIRTY KILN_TEN(3) KILN_TEN(4) KILN_TEN(5)
#define KILN_TEXT_32 "{" KILN_FIRST_TEN ", %10, %11, %12, %13, %14, %15}, %16, %17, %18"
#define KILN_TEXT_64 "{" KILN_THIRTY ", %30, %31}, %32, %33, %34"
#define KILN_TEXT_128 "{" KILN_SIXTY ", %60, %61, %62, %63}, %64, %65, %66"
#define KILN_TEXT_256 "{" KILN_SIXTY KILN_TEN(6) KILN_TEN(7) KILN_TEN(8) KILN_TEN(9) KILN_TEN(10) KILN_TEN(11) ", %120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, %130"
// clang-format on
#define KILN_PAIR(f, k) "+f"(this->fragments[f].elements[k]), "+f"(this->fragments[f].elements[(k) + 1])
#define KILN_FRAGMENT(f) KILN_PAIR(f, 0), KILN_PAIR(f, 2), KILN_PAIR(f, 4), KILN_PAIR(f, 6)
#define KILN_SUMS_32(f) KILN_FRAGMENT(f), KILN_FRAGMENT((f) + 1)
#define KILN_SUMS_64(f) KILN_SUMS_32(f), KILN_SUMS_32((f) + 2)
#define KILN_SUMS_128(f) KILN_SUMS_64(f), KILN_SUMS_64((f) + 4)
#define KILN_SUMS_256(f) KILN_SUMS_128(f), KILN_SUMS_128((f) + 8)
#define KILN_WGMMA(columns, type, depth_and_types, ending)                                                     \
  if constexpr (Columns == (columns) && Type == Input::type)                                                   \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns depth_and_types " " KILN_TEXT_##columns ending ";" \
               : KILN_SUMS_##columns(0)                                                                        \
               : "l"(left.bits), "l"(right.bits), "n"(int{Adds}))
#define KILN_FOR_EACH_INPUT(columns)                              \
  KILN_WGMMA(columns, f16, "k16.f32.f16.f16", ", 1, 1, 0, 0");    \
  KILN_WGMMA(columns, bf16, "k16.f32.bf16.bf16", ", 1, 1, 0, 0"); \
  KILN_WGMMA(columns, tf32, "k8.f32.tf32.tf32", ", 1, 1");        \
  KILN_WGMMA(columns, e4m3, "k32.f32.e4m3.e4m3", ", 1, 1")

template <int Columns>
template <Input Type, bool Adds>
__device__ __forceinline__ void Accumulator<Columns>::multiply(Descriptor left, Descriptor right) {
  KILN_FOR_EACH_INPUT(32);
  KILN_FOR_EACH_INPUT(64);
  KILN_FOR_EACH_INPUT(128);
  KILN_FOR_EACH_INPUT(256);
}

/// A warpgroup that only loads gives registers back, and those that hold sums take them.
template <int Registers>
__device__ __forceinline__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
__device__ __forceinline__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

}  // namespace kiln
