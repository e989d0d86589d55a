version: 1
name: softmax
description: the softmax of each row of a matrix

constants:
  VECTOR: 16 / sizeof(T) # elements in the widest load
  MOST_THREADS: 1024 # in a block

dims:
  M: {default: 64, range: [1, 1 << 30]} # rows
  N: {default: 4096, range: [1, 1 << 30]} # columns
dtypes: [f32, f16, bf16]

inputs:
  x: {shape: [M, N], init: {normal: [0, 2]}}
outputs:
  # Most of a long row is far below its root mean square, so the bound is relative, down to where the type underflows.
  y: {shape: [M, N], atol: {f32: 1e-30, f16: 6e-8, bf16: 1e-30}}

reference:
  temps: {largest: [M], total: [M]}
  steps:
    - map: largest(i)
      code: |
        real found = x(i, 0);
        for (long long j = 1; j < N; ++j) found = fmax(found, x(i, j));
        return found;
    - map: total(i)
      code: |
        real sum = 0;
        for (long long j = 0; j < N; ++j) sum += exp(x(i, j) - largest(i));
        return sum;
    - map: y(i, j)
      code: return exp(x(i, j) - largest(i)) / total(i);

variants:
  fused:
    description: one pass, with each row in registers
    params:
      WIDTH: "N % VECTOR == 0 ? VECTOR : N % 2 == 0 ? 2 : 1"
      PER_THREAD: 4 * VECTOR
      # With too few threads to a row, each of a warp's loads would touch many sectors and use little of them.
      FEWEST_THREADS: clamp(ceil_div(N / WIDTH, 6), min(2, N / WIDTH), 32)
      ROW_THREADS: min(MOST_THREADS, next_pow2(max(FEWEST_THREADS, ceil_div(N, PER_THREAD))))
      THREADS: "ROW_THREADS > 32 ? ROW_THREADS : 128" # short rows share a block
    tune: {PER_THREAD: [8, 16, 32, 64]}
    when: N <= 32768
    prefer: WIDTH == VECTOR || N * sizeof(T) <= 16384 || N <= 16384 && M <= 2 * sm_count
    steps:
      - kernel: softmax<T, N, WIDTH, ROW_THREADS, THREADS>
        source: softmax/fused.cu
        grid: ["ceil_div(M, THREADS / ROW_THREADS)"]
        block: [THREADS]
        args: [x, y, M]

  split:
    description: two launches over stretches of each row, for a few very long rows
    params:
      SPLIT_THREADS: 256
      STRETCH: round_up(ceil_div(N, clamp(4 * sm_count / M, 1, SPLIT_THREADS)), 4 * VECTOR * SPLIT_THREADS)
      STRETCHES: ceil_div(N, STRETCH)
    when: M <= 65535
    prefer: 8 * M < sm_count && N * sizeof(T) > 1 << 18 || 2 * M < sm_count && N * sizeof(T) > 1 << 20
    temps:
      parts: {shape: [M, STRETCHES, 2], dtype: f32}
    steps:
      - kernel: scan_stretch<T, SPLIT_THREADS>
        source: softmax/split.cu
        grid: [STRETCHES, M]
        block: [SPLIT_THREADS]
        args: [x, parts, N, STRETCH]
      - kernel: write_stretch<T, SPLIT_THREADS>
        source: softmax/split.cu
        grid: [STRETCHES, M]
        block: [SPLIT_THREADS]
        args: [x, parts, y, N, STRETCH]

  cluster:
    description: one pass, with each row in the registers of a cluster of blocks
    params:
      VECTORS: ceil_div(N, VECTOR)
      CLUSTER_THREADS: "VECTORS <= 8 * 8 * 256 ? 256 : 512"
      BLOCKS: min(8, next_pow2(ceil_div(VECTORS, 8 * CLUSTER_THREADS)))
      HELD: ceil_div(VECTORS, BLOCKS * CLUSTER_THREADS)
      BLOCKS_PER_SM: blocks_per_sm(CLUSTER_THREADS, 4 * HELD + 24)
    tune: {CLUSTER_THREADS: [128, 256, 512], BLOCKS: [2, 4, 8]}
    when: arch >= 90 && HELD <= 16
    steps:
      - kernel: cluster_softmax<T, HELD, CLUSTER_THREADS, BLOCKS, BLOCKS_PER_SM>
        source: softmax/cluster.cu
        grid: [M * BLOCKS]
        cluster: [BLOCKS]
        block: [CLUSTER_THREADS]
        args: [x, y, N]

  online:
    description: two passes, for rows of any length
    params: {THREADS: "clamp(next_pow2(ceil_div(N, 4 * VECTOR)), 32, MOST_THREADS)"}
    tune: {THREADS: [128, 256, 512, 1024]}
    steps:
      - kernel: online_softmax<T, THREADS>
        source: softmax/online.cu
        grid: [M]
        block: [THREADS]
        args: [x, y, N]

  three_pass:
    description: the usual safe softmax, an element at a time
    params: {THREADS: "clamp(next_pow2(ceil_div(N, 16)), 32, MOST_THREADS)"}
    steps:
      - kernel: three_pass_softmax<T, THREADS>
        source: softmax/three_pass.cu
        grid: [M]
        block: [THREADS]
        args: [x, y, N]
baseline: three_pass

cases:
  f32: {M: 16384, N: 4096}
  f16: {M: 16384, N: 4096, dtype: f16}
  bf16: {M: 16384, N: 4096, dtype: bf16}
  short: {M: 262144, N: 128}
  vocabulary: {M: 1024, N: 50257}
  long: {M: 4096, N: 131072, dtype: bf16}
  few: {M: 4, N: 1000000}
