version: 1
name: matmul
description: the product of two matrices, in true float32

constants:
  STATIC_SHARED_BYTES: 48 * 1024 # the most that a kernel can declare
  TILE: 128
  TILE_THREADS: 288 # two warpgroups, and a warp that loads
  PIPELINE_BYTES: 161 * 1024
  STEP_DEPTH: 16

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
  tensor:
    description: three products of high and low parts on Hopper's tensor cores
    params:
      DOWN: ceil_div(M, TILE)
      ACROSS: ceil_div(N, TILE)
      STEPS: ceil_div(K, STEP_DEPTH)
      GROUP: 8
      TILES: DOWN * ACROSS
      # Splitting the depth gives idle SMs work. Clusters of over two blocks cannot use every SM.
      CLUSTERED_SMS: 10 * sm_count / 11
      HALVING_PAYS: ceil_div(2 * TILES, sm_count) * (K / 2 + 150) < ceil_div(TILES, sm_count) * (K + 100)
      SPLITS: >-
        8 * TILES <= CLUSTERED_SMS && K >= 1024 ? 8 : 4 * TILES <= CLUSTERED_SMS && K >= 256 ? 4 : HALVING_PAYS ? 2 : 1
      WAVES: "ceil_div(TILES * SPLITS, SPLITS > 2 ? CLUSTERED_SMS : sm_count)"
      # Microseconds, fitted on an H100. The terms are the launches, `split_operands`, the waves, and ragged stores.
      OWN_TIME: >-
        4.7 + 5.6e-4 * (DOWN + ACROSS) * K + WAVES * (6.6 + 0.26 * SPLITS + 0.038 * K / SPLITS)
        + (N % 4 == 0 ? 0 : 2e-6 * M * N)
      LIBRARY_TILE: "K < 4096 ? 64 : 1" # to which cuBLAS pads
      LIBRARY_TIME: 8 + K / 22e6 * round_up(M, LIBRARY_TILE) * round_up(N, LIBRARY_TILE)
    tune: {SPLITS: [1, 2, 4, 8]}
    when: arch == 90
    prefer: "!on_host && OWN_TIME < LIBRARY_TIME"
    temps:
      parts: [DOWN + ACROSS, STEPS, 2, STEP_DEPTH, TILE]
    steps:
      - kernel: split_operands
        source: matmul/tensor.cu
        options: [-arch=sm_90a]
        grid: [(DOWN + ACROSS) * STEPS]
        block: [512]
        args: [a, b, parts, M, N, K]
      - kernel: multiply_parts<GROUP, SPLITS>
        source: matmul/tensor.cu
        options: [-arch=sm_90a]
        grid: [TILES * SPLITS]
        cluster: [SPLITS]
        block: [TILE_THREADS]
        shared: PIPELINE_BYTES + 4 * TILE * TILE * (SPLITS - 1) / SPLITS
        args: [parts, c, M, N, K]
        dependent: true

  skinny:
    description: for a few rows, on tensor cores, with the depth shared out in a cluster
    params:
      STRIP: "N <= 448 ? 32 : N <= 32 * sm_count ? 64 : 128" # the columns of a cluster's tile
      STRIPS: ceil_div(N, STRIP)
      # A few strips leave SMs idle even in clusters of 8, unless the rows are shared out too.
      BLOCK_ROWS: round_up(ceil_div(M, max(1, sm_count / (9 * STRIPS))), 8)
      STAGE_DEPTH: 4096 / STRIP
      STAGES: 3
      A_COPY: "K % 4 == 0 ? 4 : K % 2 == 0 ? 2 : 1" # floats at a time
      B_COPY: "N % 4 == 0 ? 4 : N % 2 == 0 ? 2 : 1"
      ROUNDS: ceil_div(K, STAGE_DEPTH)
      # The largest clusters that give each SM one block, or two. Those of over two blocks cannot use every SM.
      BLOCKS_FOR_ONE_PER_SM: max(1, min(2, sm_count / STRIPS), 10 * sm_count / (11 * STRIPS))
      BLOCKS_FOR_TWO_PER_SM: max(1, min(2, 2 * sm_count / STRIPS), 20 * sm_count / (11 * STRIPS))
      IS_ONE_PER_SM_ENOUGH: >-
        (BLOCKS_FOR_ONE_PER_SM == 2 && 2 * STRIPS >= 0.9 * sm_count) || ROUNDS < 8 * BLOCKS_FOR_ONE_PER_SM
      BLOCKS: "min(8, ROUNDS, IS_ONE_PER_SM_ENOUGH ? BLOCKS_FOR_ONE_PER_SM : BLOCKS_FOR_TWO_PER_SM)"
      # cuBLAS is the faster on one row if the product is large or its sizes are round.
      IS_ROUND: K % 128 == 0 && K <= 3072 && N % 4 == 0 && (N <= 1024 || N > 4096)
      IS_LARGE: "N * K > (N <= 2048 ? 4 : 2) << 20 || N < 128 && K >= 10000"
      # It is also the faster on a wide product that is hardly deeper than it is tall.
      IS_FASTER: "M == 1 ? !IS_ROUND && !IS_LARGE : K >= 3 * M || N <= 4096"
    tune: {STRIP: [32, 64, 128], BLOCKS: [1, 2, 3, 4, 6, 8]}
    # In a shorter sum, the rounding of the parts would be most of the error.
    when: arch == 90 && M <= 48 && K >= 64
    prefer: "!on_host && IS_FASTER"
    steps:
      - kernel: multiply_few_rows<BLOCK_ROWS, STRIP, BLOCKS, STAGES, A_COPY, B_COPY>
        source: matmul/skinny.cu
        grid: [STRIPS, BLOCKS, "ceil_div(M, BLOCK_ROWS)"]
        cluster: [1, BLOCKS]
        block: [256]
        shared: 4 * STAGES * (BLOCK_ROWS * (STAGE_DEPTH + 4) + STAGE_DEPTH * (STRIP + 8))
        args: [a, b, c, M, N, K]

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
    prefer: on_host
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
  skinny: {M: 16, N: 8192, K: 8192}
