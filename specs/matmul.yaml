version: 1
name: matmul
description: the product of two matrices, in true float32

constants:
  STATIC_SHARED_BYTES: 48 * 1024 # the most that a kernel can declare
  TILE: 128
  TILE_THREADS: 288 # two warpgroups, and a warp that loads
  PIPELINE_BYTES: 161 * 1024
  STEP_DEPTH: 16
  LEAST_DEPTH: 64 # in a shorter sum, the rounding of split parts would be most of the error
  CLUSTERED_SMS: 10 * sm_count / 11 # clusters of over two blocks cannot use every SM
  ENOUGH_SMS: 2 * sm_count / 3 # fewer cannot read as fast as memory delivers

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
  gemv:
    description: for a row or a few, without tensor cores
    params:
      WIDTH: "N % 4 == 0 ? 4 : N % 2 == 0 ? 2 : 1"
      # Narrow strips need no clusters. They suit a shallow product, or one that they divide among most SMs in whole
      # cache lines. Any other gets wide strips, which read faster.
      NARROW_STRIP: clamp(next_pow2(ceil_div(N, sm_count)), 8, 128)
      WIDE_STRIP: clamp(next_pow2(ceil_div(N, max(1, CLUSTERED_SMS / 8))), 8, 128)
      DIVIDES_WELL: N % 32 == 0 && NARROW_STRIP >= 32 && N >= ENOUGH_SMS * NARROW_STRIP
      IS_NARROW: DIVIDES_WELL || K < 2048 && N / WIDTH * K < 2e6
      # The widest are for a product that would otherwise have more strips than the card runs at once.
      STRIP: "N > 256 * sm_count ? 256 : IS_NARROW ? NARROW_STRIP : WIDE_STRIP"
      STRIPS: ceil_div(N, STRIP)
      RUNS: K * STRIP / WIDTH # in a strip
      MOST_BLOCKS: "IS_NARROW ? 1 : clamp(RUNS / 512, 1, 8)"
      # The largest clusters that give each SM one block, or two. Those of 5 or 7 pack badly.
      FOR_ONE_PER_SM: 1 << log2(clamp(CLUSTERED_SMS / STRIPS, 1, MOST_BLOCKS))
      FOR_TWO_PER_SM: clamp(5 * sm_count / (3 * STRIPS), 1, MOST_BLOCKS)
      BLOCKS: >-
        FOR_ONE_PER_SM * STRIPS >= ENOUGH_SMS ? FOR_ONE_PER_SM
        : FOR_TWO_PER_SM > 4 ? FOR_TWO_PER_SM / 2 * 2 : FOR_TWO_PER_SM
      HAS_OWN_SM: "STRIPS * BLOCKS <= (BLOCKS == 1 ? sm_count : CLUSTERED_SMS)"
      # An SM has registers for 16 warps. Smaller blocks pay if they make one wave out of two.
      WARPS: "HAS_OWN_SM && RUNS / BLOCKS >= 1024 ? 16 : ceil_div(STRIPS, 2 * sm_count) == 2 ? 4 : 8"
      SHARED_BYTES: 4 * STRIP * (WARPS * M + round_up(M, BLOCKS)) # the sums of the warps, and of the cluster
      COUNT: "STRIP > 128 ? 4 : M == 1 && WIDTH <= 2 && STRIP <= 64 ? 16 : 8" # as the registers allow
      # skinny is the faster on a product that is both wide and deep.
      IS_FASTER: M == 1 || STRIPS <= sm_count || K <= 3700
    tune: {STRIP: [8, 16, 32, 64, 128, 256], BLOCKS: [1, 2, 3, 4, 6, 8]}
    # With more rows, the sums of 16 warps on a wide strip would not fit.
    when: arch >= 90 && M <= 5 && SHARED_BYTES <= STATIC_SHARED_BYTES
    prefer: "!on_host && arch == 90 && IS_FASTER"
    steps:
      - kernel: multiply_rows<M, STRIP, 32 * WARPS, BLOCKS, WIDTH, COUNT>
        source: matmul/gemv.cu
        grid: [STRIPS, BLOCKS]
        cluster: [1, BLOCKS]
        block: [32 * WARPS]
        args: [a, b, c, N, K]

  skinny:
    description: for a few rows, on tensor cores, with the depth shared out in a cluster
    params:
      # The columns of a cluster's tile. Three wide ones to an SM would leave the second wave half empty.
      STRIP: >-
        ceil_div(N, 128 * sm_count) == 3 && K >= 192 ? 64
        : K < 768 ? clamp(next_pow2(ceil_div(N, sm_count)), 32, 128) : N <= 480 ? 32 : N <= 3000 ? 64 : 128
      STRIPS: ceil_div(N, STRIP)
      # A few strips leave SMs idle even in clusters of 8, unless the rows are shared out too.
      BLOCK_ROWS: round_up(ceil_div(M, max(1, sm_count / (9 * STRIPS))), 8)
      STAGE_DEPTH: 4096 / STRIP
      STAGES: 3
      A_COPY: "K % 4 == 0 ? 4 : K % 2 == 0 ? 2 : 1" # floats at a time
      B_COPY: "N % 4 == 0 ? 4 : N % 2 == 0 ? 2 : 1"
      STAGE_FLOATS: BLOCK_ROWS * (STAGE_DEPTH + 4) + STAGE_DEPTH * (STRIP + 8)
      SUM_FLOATS: 256 / STRIP * BLOCK_ROWS * (STRIP + 4) # which take the stages' place at the end
      ROUNDS: ceil_div(K, STAGE_DEPTH)
      # The largest clusters that give each SM one block, or two.
      FOR_ONE_PER_SM: clamp(max(min(2, sm_count / STRIPS), CLUSTERED_SMS / STRIPS), 1, min(8, ROUNDS))
      FOR_TWO_PER_SM: clamp(max(min(2, 2 * sm_count / STRIPS), 2 * CLUSTERED_SMS / STRIPS), 1, 8)
      # With more strips than SMs, more blocks even out the last wave, if each still has several rounds.
      # One wave that only waits for memory needs none of that.
      IS_EVEN_ENOUGH: STRIPS <= 2 * sm_count && M <= 8 && B_COPY == 4
      FOR_WAVES: "IS_EVEN_ENOUGH ? 1 : clamp(ROUNDS * sm_count / (6 * (STRIPS + sm_count)), 1, 4)"
      # With many rows the busiest SM sets the time, and three quarters of a strip are less than two halves.
      QUARTERING_PAYS: M > 24 && ROUNDS >= 32 && FOR_TWO_PER_SM == 2 && 4 * STRIPS <= 2.8 * sm_count
      WANTED: >-
        STRIPS > sm_count ? FOR_WAVES : QUARTERING_PAYS ? 4
        : FOR_TWO_PER_SM * STRIPS > sm_count && ROUNDS >= 4 * FOR_TWO_PER_SM ? FOR_TWO_PER_SM : FOR_ONE_PER_SM
      PACKS_BADLY: WANTED == 7 || WANTED == 5 && 5 * STRIPS > 1.75 * sm_count
      BLOCKS: "PACKS_BADLY ? WANTED - 1 : WANTED"
      # cuBLAS is the faster on a wide product that is hardly deeper than it is tall.
      IS_FASTER: "K >= (M <= 32 ? 6 : 2.5) * M || N <= 8192 || M <= 12"
    tune: {STRIP: [32, 64, 128], BLOCKS: [1, 2, 3, 4, 6, 8]}
    when: arch == 90 && M <= 48 && K >= LEAST_DEPTH
    prefer: "!on_host && IS_FASTER"
    steps:
      - kernel: multiply_few_rows<BLOCK_ROWS, STRIP, BLOCKS, STAGES, A_COPY, B_COPY>
        source: matmul/skinny.cu
        grid: [STRIPS, BLOCKS, "ceil_div(M, BLOCK_ROWS)"]
        cluster: [1, BLOCKS]
        block: [256]
        shared: 4 * max(STAGES * STAGE_FLOATS, SUM_FLOATS)
        args: [a, b, c, M, N, K]

  tensor:
    description: three products of high and low parts on Hopper's tensor cores
    params:
      DOWN: ceil_div(M, TILE)
      ACROSS: ceil_div(N, TILE)
      STEPS: ceil_div(K, STEP_DEPTH)
      GROUP: 8
      TILES: DOWN * ACROSS
      # Splitting the depth gives idle SMs work.
      HALVING_PAYS: ceil_div(2 * TILES, sm_count) * (K / 2 + 150) < ceil_div(TILES, sm_count) * (K + 100)
      SPLITS: >-
        8 * TILES <= CLUSTERED_SMS && K >= 1024 ? 8 : 4 * TILES <= CLUSTERED_SMS && K >= 256 ? 4 : HALVING_PAYS ? 2 : 1
      CLUSTERS: "SPLITS > 1 ? TILES : min(TILES, sm_count)"
      WAVES: "ceil_div(TILES * SPLITS, SPLITS > 2 ? CLUSTERED_SMS : sm_count)"
      # Microseconds, fitted on an H100. The terms are the launches, `split_operands`, the waves, and the stores.
      OWN_TIME: >-
        6.3 + 5.9e-4 * (DOWN + ACROSS) * K + WAVES * (2.25 + 0.52 * SPLITS + 0.0378 * K / SPLITS)
        + (N % 4 == 0 ? 3.8e-7 : 8.4e-7) * M * N
      LIBRARY_TILE: "K < 4096 ? 64 : 1" # to which cuBLAS pads
      LIBRARY_TIME: 6.65 + K / 21.5e6 * round_up(M, LIBRARY_TILE) * round_up(N, LIBRARY_TILE) + 7.3e-7 * M * N
    tune: {SPLITS: [1, 2, 4, 8]}
    when: arch == 90
    prefer: "!on_host && K >= LEAST_DEPTH && OWN_TIME < LIBRARY_TIME"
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
        grid: [CLUSTERS * SPLITS]
        cluster: [SPLITS]
        block: [TILE_THREADS]
        shared: PIPELINE_BYTES + 4 * TILE * (SPLITS - 1) * round_up(ceil_div(TILE, SPLITS), 16)
        args: [parts, c, M, N, K]
        dependent: true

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
