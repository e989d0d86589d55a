description: the running sums of each row, with CUB's block scan
dims: {B: 16, N: {default: 500, range: [1, 1024]}}
inputs:
  x: {shape: [B, N], dtype: i32, init: {integers: [-100, 100]}}
outputs:
  y: {shape: [B, N], dtype: i32}
reference:
  steps:
    - map: (b)
      over: [B]
      code: for (int i = 0, sum = 0; i < N; ++i) y(b, i) = sum += x(b, i);
variants:
  cub:
    params: {THREADS: "round_up(N, 32)"}
    steps:
      - kernel: scan<THREADS>
        grid: [B]
        block: [THREADS]
        args: [x, y, N]
        code: |
          #include <cub/cub.cuh>

          template <int Threads>
          __global__ void scan(const int* x, int* y, int n) {
            using Scan = cub::BlockScan<int, Threads>;
            __shared__ typename Scan::TempStorage scratch;
            const int i = blockIdx.x * n + threadIdx.x;
            int sum = threadIdx.x < n ? x[i] : 0;
            Scan(scratch).InclusiveSum(sum, sum);
            if (threadIdx.x < n) y[i] = sum;
          }
