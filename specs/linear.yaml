version: 1
name: linear
description: y = x w^T in 16 or 8 bits, summed in float32

constants:
  STEP_BYTES: 128 # of each row, in a stage of the pipeline
  VECTOR: 16 / sizeof(T) # elements in 16 bytes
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
  tensor:
    description: a block for each SM, fed through tensor maps, on Hopper's tensor cores
    params:
      ROWS: "M > 64 && ceil_div(M, 128) * ceil_div(N, 64) > sm_count / 2 ? 128 : 64"
      DOWN: ceil_div(M, ROWS)
      # Wide tiles do more arithmetic for each load, but there must be enough of them to go round.
      COLUMNS: clamp(next_pow2(ceil_div(N, max(1, sm_count / DOWN))), 32, 256)
      ACROSS: ceil_div(N, COLUMNS)
      X_ROWS: min(ROWS, M) # that a tile loads
      W_ROWS: min(COLUMNS, N)
      STEPS: ceil_div(K * sizeof(T), STEP_BYTES)
      # A few deep tiles leave SMs idle unless each is split along K. Clusters of over two blocks cannot use every SM.
      SMS_PER_TILE: 1.0 * sm_count / (DOWN * ACROSS)
      SPLITS: >-
        STEPS < 24 || SMS_PER_TILE < 2 ? 1 : SMS_PER_TILE < 4.4 ? 2 : SMS_PER_TILE < 11 || STEPS < 100 ? 4 : 8
      # Otherwise pairs of blocks share the loads of the larger operand.
      SHARING_W: "SPLITS == 1 && DOWN % 2 == 0 && W_ROWS >= ROWS && W_ROWS % 16 == 0 ? 2 : 1"
      SHARING_X: "SPLITS * SHARING_W == 1 && ACROSS % 2 == 0 && X_ROWS >= COLUMNS && X_ROWS % 16 == 0 ? 2 : 1"
      CLUSTER: SHARING_W * SHARING_X * SPLITS
      PIECES: ceil_div(DOWN, SHARING_W) * ceil_div(ACROSS, SHARING_X)
      # The fewest that need no more rounds, since the others would only compete with them.
      CLUSTERS: "SPLITS > 1 ? PIECES : ceil_div(PIECES, ceil_div(PIECES, sm_count / CLUSTER))"
      STAGE_BYTES: (ROWS + COLUMNS) * STEP_BYTES + 16 # and two barriers
      STRETCH: min(COLUMNS, 128) # more would take the room of a stage
      RESULT_BYTES: ROWS * (2 * STRETCH + 16 + (SPLITS - 1) * 4 * COLUMNS) # with the other blocks' sums
      STAGES: min(16, (max_shared - RESULT_BYTES) / STAGE_BYTES)
      IS_ALIGNED: K % VECTOR == 0
      # Where compiling for the shape pays. cuBLASLt is slow on ragged rows, and cannot take them in fp8.
      IS_RAGGED_Y: N % 8 != 0 && (M > 1 || N >= 2048)
      # Aligning the rows takes a copy. That is repaid by many products for each element, or where cuBLASLt is slowest.
      REPAYS_COPY: >-
        K % 2 == 1 ? M >= 3 && (K >= 100 || M >= 100)
        : M * N / (M + N) >= 60 + K / 40 && 1.0 * M * N * K >= 7e7 || N % 4 != 0 && M >= 3 && K >= 300 && K <= 3000
      IS_RAGGED: "T == f8_e4m3 ? !IS_ALIGNED || N % 8 != 0 : IS_ALIGNED ? IS_RAGGED_Y : REPAYS_COPY"
      # cuBLASLt also lets a large w, which a few rows read only once, fill L2.
      IS_STREAMED: >-
        IS_ALIGNED && N * K >= 12 << 20 && K >= 896
        && (M <= 12 ? N >= 3000 && N <= 128 * sm_count
        : K % 64 == 0 && N >= 6144 && (M <= 64 || M <= 128 && N % 128 == 0 && K >= 2048 && K <= 4096))
      STRIDE: round_up(K, STEP_BYTES / sizeof(T))
      COPY_WIDTH: "K % 4 == 0 ? 4 : K % 2 == 0 ? 2 : 1"
      COPIES: "K <= 128 * COPY_WIDTH ? 4 : 16 / COPY_WIDTH" # for each lane
    tune: {ROWS: [64, 128], COLUMNS: [32, 64, 128, 256], SHARING_W: [1, 2], SPLITS: [1, 2, 4, 8]}
    when: >-
      arch == 90 && (SHARING_W == 1 || W_ROWS % 16 == 0)
      && (SPLITS == 1 || CLUSTER == SPLITS && SPLITS <= STEPS && CLUSTERS == PIECES && STAGES >= 2)
    prefer: "!on_host && (IS_RAGGED || T != f8_e4m3 && IS_STREAMED)"
    temps:
      aligned: ["IS_ALIGNED ? 0 : M + N", STRIDE]
    steps:
      - &product
        when: IS_ALIGNED
        kernel: linear<T, RESULT, N % 8 == 0, ROWS, COLUMNS, SHARING_W, SHARING_X, SPLITS, STAGES, STRETCH>
        source: linear/tensor.cu
        options: [-arch=sm_90a]
        grid: [CLUSTERS * CLUSTER]
        cluster: [CLUSTER]
        block: [2 * ROWS + 128]
        shared: STAGES * STAGE_BYTES + RESULT_BYTES
        args:
          - {tensor_map: x, box: [X_ROWS / SHARING_X, STEP_BYTES / sizeof(T)], swizzle: 128, l2_promotion: 256}
          - {tensor_map: w, box: [W_ROWS / SHARING_W, STEP_BYTES / sizeof(T)], swizzle: 128, l2_promotion: 256}
          - y
          - M
          - N
          - K
      - when: "!IS_ALIGNED"
        kernel: align_rows<T, COPY_WIDTH, COPIES>
        source: linear/tensor.cu
        grid: ["ceil_div((M + N) * ceil_div(K, 32 * COPIES * COPY_WIDTH), 8)"]
        block: [32, 8]
        args: [x, w, aligned, M, N, K, STRIDE]
      - <<: *product
        when: "!IS_ALIGNED"
        dependent: true
        args:
          - {tensor_map: "aligned[:M, :K]", box: [X_ROWS / SHARING_X, STEP_BYTES / sizeof(T)], swizzle: 128}
          - {tensor_map: "aligned[M:, :K]", box: [W_ROWS / SHARING_W, STEP_BYTES / sizeof(T)], swizzle: 128}
          - y
          - M
          - N
          - K

  library:
    description: cuBLASLt
    params: {ALGORITHM: 0}
    tune: {ALGORITHM: [0, 1, 2, 3, 4, 5, 6, 7]}
    when: T != f8_e4m3 || (arch >= 89 && K % 16 == 0 && N % 8 == 0)
    steps:
      - linear: {x: x, w: w, y: y, algorithm: ALGORITHM}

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
