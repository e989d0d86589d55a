version: 1
name: matmul
description: the product of two matrices, in true float32

constants:
  STATIC_SHARED_BYTES: 48 * 1024 # the most that a kernel can declare

dims:
  M: {default: 256, range: [1, 1 << 30]}
  N: {default: 256, range: [1, 1 << 30]}
  K: {default: 256, range: [1, 1 << 30]}

inputs:
  a: [M, K]
  b: [K, N]
outputs:
  c: [M, N]
work:
  flops: 2.0 * M * N * K

reference:
  steps:
    - gemm: {a: a, b: b, c: c}

variants:
  tiled:
    description: a block for each tile of the result, summed in registers
    params:
      # Large tiles do more arithmetic for each load, but there must be enough of them to go round.
      LARGE: ceil_div(M, 128) * ceil_div(N, 128) >= sm_count
      ROWS: "LARGE ? 128 : 64"
      COLUMNS: "LARGE ? 128 : 64"
      OWN_ROWS: 8
      OWN_COLUMNS: "LARGE ? 8 : 4"
      DEPTH: 16
      THREADS: ROWS / OWN_ROWS * COLUMNS / OWN_COLUMNS
      SUMS: OWN_ROWS * OWN_COLUMNS # that a thread keeps; the operands take as many registers again
      BLOCKS_PER_SM: blocks_per_sm(THREADS, 2 * max(64, SUMS))
      # Rows are loaded four elements at a time if their length allows it.
      A_WIDTH: "K % 4 == 0 ? 4 : 1"
      B_WIDTH: "N % 4 == 0 ? 4 : 1"
      SHARED_BYTES: 2 * (ROWS + COLUMNS + 8) * DEPTH * sizeof(T) # two padded buffers for each operand
    tune:
      ROWS: [64, 128, 256]
      COLUMNS: [64, 128, 256]
      OWN_ROWS: [8, 16]
      OWN_COLUMNS: [4, 8, 16]
      DEPTH: [8, 16]
    when: >-
      COLUMNS >= 8 * OWN_COLUMNS && SUMS <= 128 && THREADS <= 512
      && min(ROWS, COLUMNS) * DEPTH >= 4 * THREADS && THREADS * B_WIDTH >= COLUMNS
      && SHARED_BYTES <= STATIC_SHARED_BYTES
    steps:
      - kernel: matmul<T, ROWS, COLUMNS, OWN_ROWS, OWN_COLUMNS, DEPTH, BLOCKS_PER_SM, A_WIDTH, B_WIDTH>
        source: matmul/tiled.cu
        grid: ["ceil_div(M, ROWS) * ceil_div(N, COLUMNS)"]
        block: [THREADS]
        args: [a, b, c, M, N, K]

  library:
    description: cuBLAS
    steps:
      - gemm: {a: a, b: b, c: c}
baseline: library

cases:
  small: {M: 1024, N: 1024, K: 1024}
  large: {M: 4096, N: 4096, K: 4096}
  odd: {M: 3001, N: 2999, K: 1001}
