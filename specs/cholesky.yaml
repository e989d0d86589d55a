version: 1
name: cholesky
description: the lower Cholesky factor of each of a batch of positive definite matrices

constants:
  MOST_REGISTERS: 255 # that a thread can have
  SPARE_REGISTERS: 16 # for addresses and counters
  LANES_ACROSS: 8 # the threads of a block lie on the matrix in a grid of this width
  # Of kiln/tile_factor.cuh.
  TILE: 512 / sizeof(T)
  TILE_THREADS: 2 * TILE + 32 # two for each row, and a warp that loads
  PIPELINE_BYTES: "(T == f32 ? 161 : 81) * 1024"

dims:
  B: {default: 16, range: [1, 1 << 30]} # batch
  N: {default: 64, range: [1, 1 << 20]} # order
dtypes: [f32, f64]

inputs:
  a: [B, N, N] # only the lower triangle is read
prepare:
  temps: {g: [B, N, N]}
  steps:
    - copy: {from: a, to: g}
    - map: a(b, i, j)
      code: "return i == j ? 0.1 : 0;"
    - gemm: {a: g, b: g, c: a, transpose_b: true, alpha: 1.0 / N, beta: 1}
outputs:
  l: [B, N, N] # zero above the diagonal
work:
  flops: 1.0 * B * N * N * N / 3
  bytes: B * (N * (N + 1) / 2 + N * N) * sizeof(T)

reference:
  steps:
    - cholesky: {a: a}
    - map: l(b, i, j)
      code: "return j <= i ? a(b, i, j) : 0;"

variants:
  fused:
    description: a block for each matrix, which stays in registers
    params:
      WORDS: sizeof(T) / 4 # registers for an element
      THREADS: "N <= 16 ? 32 : N <= 48 ? 64 : WORDS * N * N <= 144 * 144 ? 128 : 256"
      LANES_DOWN: THREADS / LANES_ACROSS
      # Columns of an update at a time. More are faster, until their registers cost too many resident blocks.
      FEW_MATRICES: B <= 2 * sm_count
      DEPTH: "(N <= 64 || FEW_MATRICES ? 8 : 4) / WORDS"
      # The elements that a thread holds: its share of the triangle, and the operands of an update.
      TRIANGLE: round_up(N, LANES_ACROSS) * (round_up(N, LANES_DOWN) + LANES_DOWN) / 2 / THREADS
      OPERANDS: DEPTH * (N / LANES_DOWN + 2)
      REGISTERS: WORDS * (TRIANGLE + max(56, OPERANDS + SPARE_REGISTERS))
      WHOLE_VECTORS: N * sizeof(T) % 16 == 0
      STAGED: "!WHOLE_VECTORS" # whether L goes through shared memory
      BLOCKS_PER_SM: blocks_per_sm(THREADS, REGISTERS)
    tune: {THREADS: [32, 64, 128, 256], DEPTH: [4, 8]}
    when: REGISTERS <= MOST_REGISTERS && (STAGED || WHOLE_VECTORS)
    # Tensor cores win at many f64 matrices that fill two or more tiles.
    prefer: T == f32 || FEW_MATRICES || round_up(N, TILE) - N >= 16 || N <= TILE || arch != 90 || on_host
    temps:
      info: {shape: [B], dtype: i32}
    errors:
      info: &not_positive_definite >-
        'a' is not positive definite in batch entry {index} (pivot {value}); if it should be, add to its diagonal or use f64
    steps:
      - kernel: cholesky<T, N, THREADS, DEPTH, BLOCKS_PER_SM, STAGED != 0>
        source: cholesky/fused.cu
        grid: [B]
        block: [THREADS]
        shared: "STAGED ? N * (N + 1) / 2 * sizeof(T) : 0"
        args: [a, l, info]

  tensor:
    description: one launch, with a block for each tile and the updates on Hopper's tensor cores
    params:
      TILES: ceil_div(N, TILE)
      WIDTH: "N * sizeof(T) % 16 == 0 ? 16 / sizeof(T) : 1"
    when: arch == 90
    prefer: "!on_host"
    temps:
      info: {shape: [B], dtype: i32}
      counters: {shape: [1 + B * TILES], dtype: i32}
      operands: [B, TILES, TILES, TILE, TILE]
      diagonals: [B, TILES, TILE, TILE]
    errors:
      info: *not_positive_definite
    steps:
      - fill: {tensor: counters, value: 0}
      - kernel: cholesky_tile<T, WIDTH>
        source: cholesky/tensor.cu
        options: [-arch=sm_90a]
        grid: [B * TILES * (TILES + 1) / 2]
        block: [TILE_THREADS]
        shared: PIPELINE_BYTES
        args: [a, l, info, counters, operands, diagonals, B, N]

  library:
    description: cuSOLVER, between two kernels that transpose
    params:
      TILES: ceil_div(N, 32)
    steps:
      - kernel: mirror_triangle<T, true>
        source: cholesky/library.cu
        grid: [B * TILES * TILES]
        block: [32, 4]
        args: [a, l, N]
      - cholesky: {a: l, upper: true}
      - kernel: mirror_triangle<T, false>
        source: cholesky/library.cu
        grid: [B * TILES * TILES]
        block: [32, 4]
        args: [l, l, N]
baseline: library

cases:
  n16: {B: 2048, N: 16}
  n32: {B: 2048, N: 32}
  n64: {B: 2048, N: 64}
  n100: {B: 2048, N: 100}
  n128: {B: 2048, N: 128}
  odd: {B: 1777, N: 53}
  medium: {B: 256, N: 512}
  large: {B: 16, N: 2048}
  huge: {B: 1, N: 8192}
