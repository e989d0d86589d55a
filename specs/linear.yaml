version: 1
name: linear
description: y = x w^T in 16 or 8 bits, summed in float32

constants:
  LARGEST_STREAMED: 128 << 20 # elements of w; cuBLASLt reads a larger one as fast, or faster
  STEP_BYTES: 128 # of each row, in a stage of the pipeline
  VECTOR: 16 / sizeof(T) # elements in 16 bytes
  CLUSTERED_SMS: 10 * sm_count / 11 # clusters of over two blocks cannot use every SM
  RESULT: "T == f8_e4m3 ? bf16 : T"

dims:
  M: {default: 128, range: [1, 1 << 20]}
  N: {default: 256, range: [1, 1 << 20]}
  K: {default: 256, range: [1, 1 << 20]}
dtypes: [bf16, f16, f8_e4m3]

inputs:
  x: [M, K]
  w: [N, K]
outputs:
  y: {shape: [M, N], dtype: RESULT}
work:
  flops: 2.0 * M * N * K

reference:
  steps:
    - gemm: {a: x, b: w, c: y, transpose_b: true}

variants:
  gemv:
    description: for a row or a few, without tensor cores
    params:
      WIDTH: "K % VECTOR == 0 ? VECTOR : K % 4 == 0 ? 4 : K % 2 == 0 ? 2 : 1"
      WORD: "WIDTH * sizeof(T) >= 4 ? u32 : WIDTH * sizeof(T) == 2 ? u16 : u8"
      RUNS: K / WIDTH
      COLUMNS: "min(next_pow2(ceil_div(N, 4 * sm_count)), WIDTH * sizeof(T) >= 8 ? 2 : 4)"
      COUNT: min(8, 1 << log2(max(1, 48 / ((M + COLUMNS) * ceil_div(WIDTH * sizeof(T), 4))))) # as 48 registers allow
      # Enough threads to fill the card while each has two runs, and enough to be done in three rounds.
      TEAM_TO_FILL: min(384 * sm_count * COLUMNS / N, ceil_div(RUNS, 2))
      TEAM: clamp(next_pow2(max(TEAM_TO_FILL, min(256, ceil_div(RUNS, 3 * COUNT)))), 8, 512)
      TEAMS: max(1, 128 / TEAM)
      # In fp8 it has the most to convert for each byte, and cuBLASLt is the faster on a wide product that it can take.
      IS_FASTER: >-
        K % 16 != 0 || N % 8 != 0 || N < 1024 || N * K <= LARGEST_STREAMED && (T != f8_e4m3 || M == 1 && K >= 4096)
    tune: {COLUMNS: [1, 2, 4, 8], TEAM: [8, 16, 32, 64, 128, 256, 512]}
    # With more rows, the time would go on arithmetic.
    when: M <= 2 * sizeof(T)
    prefer: "!on_host && arch == 90 && IS_FASTER"
    steps:
      - kernel: linear_gemv<T, RESULT, WORD, M, COLUMNS, TEAM, TEAMS, WIDTH, COUNT>
        source: linear/gemv.cu
        grid: ["ceil_div(N, TEAMS * COLUMNS)"]
        block: [TEAM, TEAMS]
        args: [x, w, y, N, K]

  tensor:
    description: a block for each SM, on Hopper's tensor cores
    params:
      STEPS: ceil_div(K * sizeof(T), STEP_BYTES)

      # How rows get to shared memory. A tensor map needs them aligned to 16 bytes, and is slow unless they are aligned
      # to 32. Rows that are used often enough are first copied. Other unaligned ones are loaded by warps.
      IS_ALIGNED: K % VECTOR == 0
      REUSE: M * N / (M + N) # the products for each element of x and w
      REPAYS_COPY: "REUSE >= (IS_ALIGNED ? 600 : K % 2 == 0 ? 300 : 200) && 1.0 * M * N * K >= 5e8"
      IS_COPIED: K * sizeof(T) % 2 != 0 || K * sizeof(T) % 32 != 0 && REPAYS_COPY
      BY_WARPS: "!IS_ALIGNED && !IS_COPIED"
      UNIT: "K * sizeof(T) % 4 == 0 ? u32 : u16"
      STRIDE: round_up(K, STEP_BYTES / sizeof(T))
      COPY_WIDTH: "K % 8 == 0 ? 8 : K % 4 == 0 ? 4 : K % 2 == 0 ? 2 : 1"
      COPIES: "K <= 128 * COPY_WIDTH ? 4 : max(4, 16 / COPY_WIDTH)" # for each lane

      # The tiles. A few deep ones leave SMs idle unless each is split along K.
      SQUARES: ceil_div(M, 128) * ceil_div(N, 128) # the tiles that there would be at 128 x 128
      IS_DEEP: "STEPS >= (BY_WARPS ? 4 : 12) + 1.5 * SQUARES"
      SPLITS: >-
        !IS_DEEP || 2 * SQUARES > sm_count ? 1 : 4 * SQUARES > CLUSTERED_SMS ? 2
        : 16 * SQUARES > CLUSTERED_SMS || STEPS < 64 ? 4 : 8
      WAVE: "(SPLITS > 2 ? CLUSTERED_SMS : sm_count) / SPLITS" # the tiles that are worked on at once
      ROWS: "M > 64 && ceil_div(M, 64) * ceil_div(N, 128) > WAVE ? 128 : 64"
      DOWN: ceil_div(M, ROWS)
      # Wide tiles do more arithmetic for each load, so they are the widest that still fill every wave.
      MOST_COLUMNS: "!BY_WARPS ? 256 : T == f8_e4m3 ? 64 : 128" # as the registers allow
      WAVES: ceil_div(DOWN * ceil_div(N, MOST_COLUMNS), WAVE)
      WIDEST: ceil_div(N, WAVES * WAVE / DOWN)
      COLUMNS: max(next_pow2(WIDEST), 32)
      X_ROWS: min(M, round_up(ceil_div(M, DOWN), 16)) # that a tile loads
      W_ROWS: min(N, round_up(ceil_div(N, ceil_div(N, clamp(WIDEST, 32, COLUMNS))), 16))
      ACROSS: ceil_div(N, W_ROWS)

      # The clusters. Unless they split tiles, pairs of blocks share the loads of one operand.
      MAY_SHARE: SPLITS == 1 && !BY_WARPS
      SHARING_W: "MAY_SHARE && DOWN % 2 == 0 && 2 * W_ROWS >= X_ROWS && W_ROWS % 16 == 0 ? 2 : 1"
      SHARING_X: "MAY_SHARE && SHARING_W == 1 && ACROSS % 2 == 0 && X_ROWS >= W_ROWS && X_ROWS % 16 == 0 ? 2 : 1"
      CLUSTER: SHARING_W * SHARING_X * SPLITS
      TALL: ceil_div(DOWN, SHARING_W)
      WIDE: ceil_div(ACROSS, SHARING_X)
      # The fewest that need no more waves, since the others would only compete with them.
      CLUSTERS: "SPLITS > 1 ? TALL * WIDE : ceil_div(TALL * WIDE, ceil_div(TALL * WIDE, sm_count / CLUSTER))"

      # A block's threads and shared memory. It has more warps that load if its sums leave them registers.
      THREADS: "!BY_WARPS ? 2 * ROWS + 128 : COLUMNS <= (T == f8_e4m3 ? 32 : SPLITS > 1 ? 128 : 64) ? 640 : 512"
      STRETCH: "SPLITS > 1 || COLUMNS == 32 ? 0 : min(COLUMNS, 128)" # more would take the room of a stage
      IS_Y_ALIGNED: STRETCH > 0 && N % 8 == 0
      SUM_BYTES: 4 * ROWS * (SPLITS - 1) * round_up(ceil_div(COLUMNS, SPLITS), 16) # from the other blocks
      RESULT_BYTES: "STRETCH > 0 ? ROWS * (2 * STRETCH + 16) : SUM_BYTES"
      STAGE_BYTES: (ROWS + COLUMNS) * STEP_BYTES + 16 # and two barriers
      # Warps need room for 32 rows each, and leave the rest to L1, through which their loads go.
      WARP_STAGES: ceil_div((THREADS - 2 * ROWS) / 32, ceil_div(X_ROWS, 32) + ceil_div(W_ROWS, 32))
      STAGES: "BY_WARPS ? max(3, round_up(WARP_STAGES, 2)) : min(16, (max_shared - RESULT_BYTES) / STAGE_BYTES)"
      SHARED_BYTES: STAGES * STAGE_BYTES + RESULT_BYTES

      # Where compiling for the shape pays. cuBLASLt cannot take ragged rows in fp8. In 16 bits it is slow on them,
      # unless they are even and so short that the time goes on starting up.
      IS_RAGGED: "!IS_ALIGNED || N % 8 != 0"
      IS_ODD: K % 2 == 1 || N % 2 == 1 && (K > 40 || !IS_ALIGNED)
      IS_SHALLOW: K <= 40 || K <= 128 && M * N * K < 3.6e7
      # It is also slower where a few rows read a large w once, as it lets w fill L2, and on a small,
      # fairly deep product.
      IS_STREAMED: T != f8_e4m3 && M <= 64 && N * K >= 12 << 20 && N * K <= LARGEST_STREAMED && K >= 2048 && K % 64 == 0
      IS_FAIRLY_DEEP: "T == f8_e4m3 ? K >= 5120 && K <= 10240 : K >= 2048 && K <= 8000"
      IS_NARROW: M * N <= 27000 && N * K <= 3 << 20 && IS_FAIRLY_DEEP
      IS_FASTER: "IS_RAGGED ? T == f8_e4m3 || IS_ODD || !IS_SHALLOW : IS_STREAMED || IS_NARROW"
    tune: {ROWS: [64, 128], WIDEST: [32, 64, 128, 256], SHARING_W: [1, 2], SPLITS: [1, 2, 4, 8]}
    when: >-
      arch == 90 && (SHARING_W == 1 || MAY_SHARE && W_ROWS % 16 == 0) && COLUMNS <= MOST_COLUMNS
      && SPLITS <= STEPS && STAGES >= 2 && SHARED_BYTES <= max_shared
    prefer: "!on_host && IS_FASTER"
    temps:
      aligned: ["IS_COPIED ? M + N : 0", STRIDE]
    steps:
      - &product
        when: "!IS_COPIED && !BY_WARPS"
        kernel: linear<T, RESULT, IS_Y_ALIGNED, ROWS, COLUMNS, SHARING_W, SHARING_X, SPLITS, STAGES, STRETCH>
        source: linear/tensor.cu
        options: [-arch=sm_90a]
        grid: [CLUSTERS * CLUSTER]
        cluster: [CLUSTER]
        block: [THREADS]
        shared: SHARED_BYTES
        args:
          - {tensor_map: x, box: [X_ROWS / SHARING_X, STEP_BYTES / sizeof(T)], swizzle: 128}
          - {tensor_map: w, box: [W_ROWS / SHARING_W, STEP_BYTES / sizeof(T)], swizzle: 128}
          - y
          - &tiles
            m: {extent: M, side: X_ROWS}
            n: {extent: N, side: W_ROWS}
            tall: TALL
            wide: WIDE
            row_bytes: K * sizeof(T)
      - <<: *product
        when: BY_WARPS
        kernel: linear_unaligned<T, RESULT, UNIT, THREADS, IS_Y_ALIGNED, ROWS, COLUMNS, 1, 1, SPLITS, STAGES, STRETCH>
        args: [x, w, y, *tiles]
      - when: IS_COPIED
        kernel: align_rows<T, COPY_WIDTH, COPIES>
        source: linear/align.cu
        grid: ["ceil_div((M + N) * ceil_div(K, 32 * COPIES * COPY_WIDTH), 8)"]
        block: [32, 8]
        args: [x, w, aligned, M, N, K, STRIDE]
      - <<: *product
        when: IS_COPIED
        dependent: true
        args:
          - {tensor_map: "aligned[:M, :K]", box: [X_ROWS / SHARING_X, STEP_BYTES / sizeof(T)], swizzle: 128}
          - {tensor_map: "aligned[M:, :K]", box: [W_ROWS / SHARING_W, STEP_BYTES / sizeof(T)], swizzle: 128}
          - y
          - *tiles

  library:
    description: cuBLASLt
    params: {FASTEST_OF: 8}
    when: T != f8_e4m3 || (arch >= 89 && K % 16 == 0 && N % 8 == 0)
    steps:
      - linear: {x: x, w: w, y: y, fastest_of: FASTEST_OF}

  widened:
    description: cuBLASLt in bf16, for what it cannot do in fp8
    when: T == f8_e4m3
    temps:
      wide_x: {shape: [M, K], dtype: bf16}
      wide_w: {shape: [N, K], dtype: bf16}
    steps:
      - copy: {from: x, to: wide_x}
      - copy: {from: w, to: wide_w}
      - linear: {x: wide_x, w: wide_w, y: y}
baseline: library

cases:
  bf16: {M: 4096, N: 4096, K: 4096}
  f16: {M: 4096, N: 4096, K: 4096, dtype: f16}
  fp8: {M: 4096, N: 4096, K: 4096, dtype: f8_e4m3}
  odd: {M: 3001, N: 2999, K: 1001}
  decode: {M: 16, N: 8192, K: 8192}
  batch: {M: 128, N: 7168, K: 2048}
