// c = a b^T. The tensor memory accelerator loads the tiles, and one warpgroup multiplies them with wgmma.
#include <cuda.h>
#include <cuda_fp16.h>

constexpr int rows = 64;
constexpr int columns = 8;
constexpr int depth = 64;  // 128 bytes, which is the width of the swizzle

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void load_box(void* to, const CUtensorMap& map, int row, int column, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
          shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(barrier)
      : "memory");
}

/// For rows of 128 bytes, swizzled, in groups of eight that are 1024 bytes apart.
__device__ unsigned long long descriptor(const half* first) {
  return shared_address(first) / 16 | 1ULL << 16 | 64ULL << 32 | 1ULL << 62;
}

__global__ void __launch_bounds__(128) product(const __grid_constant__ CUtensorMap a,
                                               const __grid_constant__ CUtensorMap b, float* c, int m, int n, int k) {
  __shared__ alignas(1024) half a_tile[rows * depth];
  __shared__ alignas(1024) half b_tile[columns * depth];
  __shared__ unsigned long long arrivals;
  const unsigned barrier = shared_address(&arrivals);
  if (threadIdx.x == 0)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");

  float sums[4] = {};
  for (int start = 0; start < k; start += depth) {
    __syncthreads();
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier),
                   "n"(int{sizeof a_tile + sizeof b_tile})
                   : "memory");
      load_box(a_tile, a, blockIdx.y * rows, start, barrier);
      load_box(b_tile, b, blockIdx.x * columns, start, barrier);
    }
    asm volatile(
        "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier),
        "r"(start / depth % 2)
        : "memory");
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int step = 0; step < depth; step += 16) {
      asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                   : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                   : "l"(descriptor(a_tile + step)), "l"(descriptor(b_tile + step)));
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])::"memory");
  }
  for (int i = 0; i < 4; ++i) {
    const int row = blockIdx.y * rows + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 * 8;
    const int column = blockIdx.x * columns + threadIdx.x % 4 * 2 + i % 2;
    if (row < m && column < n) c[row * n + column] = sums[i];
  }
}
