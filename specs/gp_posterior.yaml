version: 1
name: gp_posterior
description: the posterior mean and variance of a Gaussian process with an RBF kernel

constants:
  SPARE_REGISTERS: 16 # for addresses and counters
  LANES_ACROSS: 8 # the threads of a block lie on the matrix in a grid of this width
  ELEMENT_REGISTERS: 100 # what a thread should give to the matrix
  TILE_TESTS: 16 # test points in a tile
  REGISTERS_PER_SM: 65536
  STRIP: 16 # rows that a warp holds in kiln/strip_factor.cuh
  BUSY_WARPS: 20 # enough to keep shared memory busy; more only slow the warps that factor
  # Of kiln/tile_factor.cuh.
  TILE: 512 / sizeof(T)
  TILE_THREADS: 2 * TILE + 32 # two for each row, and a warp that loads
  PIPELINE_BYTES: "(T == f32 ? 161 : 81) * 1024"

dims:
  B: {default: 8, range: [1, 1 << 30]} # batch
  N: {default: 128, range: [1, 1 << 20]} # training points
  M: {default: 32, range: [1, 1 << 30]} # test points
  D: {default: 4, range: [1, 1 << 20]} # coordinates
dtypes: [f32, f64]
scalars:
  noise: {default: 0.01, range: [0.01, 1]}
  lengthscale: {default: 1, range: [0.5, 2]}
  variance: {default: 1, range: [0.5, 2]}
  min_variance: 1e-6 # the floor of `var`, which rounding could otherwise make negative
constraints: [lengthscale != 0]

inputs:
  x_train: [B, N, D]
  y_train: [B, N, 1]
  x_test: [B, M, D]
outputs:
  mean: [B, M, 1]
  var: {shape: [B, M], floor: min_variance}
work:
  flops: 1.0 * B * N * (N * N / 3.0 + N * (M + 1) + 4 * M + (N / 2.0 + M) * (3 * D + 3))

# The textbook form, which shares no code and no shortcut with the variants.
reference:
  temps: {K: [B, N, N], K_nm: [B, N, M], alpha: [B, N, 1]}
  prelude: |
    template <class First, class Second>
    real rbf(First p, long long i, Second q, long long j, long long b, long long D, real lengthscale, real variance) {
      real square = 0;
      for (long long d = 0; d < D; ++d) square += (p(b, i, d) - q(b, j, d)) * (p(b, i, d) - q(b, j, d));
      return variance * exp(-square / (2 * lengthscale * lengthscale));
    }
  steps:
    - map: K(b, i, j)
      code: "return rbf(x_train, i, x_train, j, b, D, lengthscale, variance) + (i == j ? noise : 0);"
    - map: K_nm(b, i, m)
      code: return rbf(x_train, i, x_test, m, b, D, lengthscale, variance);
    - cholesky: {a: K}
    - copy: {from: y_train, to: alpha}
    - cholesky_solve: {l: K, b: alpha}
    - gemm: {a: K_nm, b: alpha, c: mean, transpose_a: true}
    - solve_triangular: {l: K, b: K_nm}
    - map: var(b, m)
      code: |
        real explained = 0;
        for (long long i = 0; i < N; ++i) explained += K_nm(b, i, m) * K_nm(b, i, m);
        return variance - explained < min_variance ? min_variance : variance - explained;

variants:
  tiny:
    description: one launch, with several problems in each warp
    params:
      LANES: "M <= 16 && (T == f32 || N <= 16) ? 8 : 16"
      ORDER: round_up(N, LANES)
      TEST_ROUNDS: ceil_div(M, LANES)
      TINY_THREADS: 64
      ROW_REGISTERS: sizeof(T) / 4 * ORDER * (TEST_ROUNDS + (ORDER / LANES + 1) / 2.0)
      # The kernel is unrolled whole. At this size it would take seconds to compile, and be no faster than fused.
      SLOW_TO_COMPILE: D > 4 && N > 16 && M > 32
    tune: {LANES: [4, 8, 16, 32]}
    when: N <= 32 && D <= 8 && ROW_REGISTERS <= 180 && !SLOW_TO_COMPILE
    prefer: "!on_host && (T == f32 ? B >= 6 * sm_count * ceil_div(N, 16) : B >= 12 * sm_count && M <= 16 && N <= 16)"
    temps:
      info: {shape: [B], dtype: i32}
    errors:
      info: &not_positive_definite >-
        'K' is not positive definite in batch entry {index} (pivot {value}); add more noise, or use f64
    steps:
      - kernel: posterior_tiny<T, D, ORDER, TEST_ROUNDS, LANES, TINY_THREADS>
        source: gp_posterior/tiny.cu
        grid: ["ceil_div(B * LANES, TINY_THREADS)"]
        block: [TINY_THREADS]
        args: [x_train, y_train, x_test, mean, var, info, B, N, M, noise, lengthscale, variance, min_variance]

  strips:
    description: one launch, with the factor in shared memory and its updates on tensor cores
    params:
      FRAGMENTS: ceil_div(N, STRIP) # in a strip, and strips in K
      TEST_STRIPS: ceil_div(M, STRIP)
      # While SMs would stand idle, several blocks share a problem's test points.
      SPLITS: clamp(sm_count / B, 1, TEST_STRIPS)
      FRAGMENT_BYTES: STRIP * STRIP * sizeof(T)
      # The factor, for each column a scale, a weight and its point, and for each strip four barriers.
      FACTOR_BYTES: FRAGMENTS * ((FRAGMENTS + 1) * FRAGMENT_BYTES / 2 + (2 + D) * STRIP * sizeof(T) + 32)
      TEST_BYTES: max(1, FRAGMENTS - 1) * FRAGMENT_BYTES
      STRIP_REGISTERS: "(T == f32 ? 56 : 80) + D * sizeof(T) / 2"
      MOST_WARPS: min(32, REGISTERS_PER_SM / 4 / 32 / round_up(STRIP_REGISTERS, 8) * 4)
      ROOM: min(MOST_WARPS, (max_shared - FACTOR_BYTES) / TEST_BYTES) # for warps of test points
      SHARE: ceil_div(TEST_STRIPS, SPLITS)
      PASSES: ceil_div(SHARE, max(ROOM, 1))
      IS_ALONE: B * SPLITS <= sm_count # a block has its SM to itself
      TEST_WARPS: "IS_ALONE ? clamp(ROOM, 1, min(SHARE, BUSY_WARPS)) : ceil_div(SHARE, PASSES)"
      # Test points can wait for the warps that factor, which leaves room for more blocks. Where latency counts, they
      # wait only for the first quarter.
      EXTRA_WARPS: "IS_ALONE && SHARE <= BUSY_WARPS ? FRAGMENTS - FRAGMENTS / 4 : 0"
      WARPS: max(FRAGMENTS, min(TEST_WARPS + EXTRA_WARPS, MOST_WARPS))
      STRIP_BYTES: FACTOR_BYTES + TEST_WARPS * TEST_BYTES
      RESIDENT: "IS_ALONE ? 1 : clamp(max_shared / STRIP_BYTES, 1, blocks_per_sm(32 * WARPS, STRIP_REGISTERS))"
      # For a small matrix fused is done sooner, unless each SM has to factor it again and again.
      LARGE: "N > (B * M >= 256 * sm_count ? 36 : T == f32 ? 72 : 24)"
      FEW_TESTS: M <= 24 && B > 3 * sm_count && N <= 56
      # Among small matrices it wins only in a band: many test points for each problem, but not too many in all.
      FEWEST_TESTS: "T == f32 && N <= 28 ? 1024 : 256"
      MOST_TESTS_PER_SM: "T == f32 && N > 28 ? 1024 : 256"
      MANY_TESTS: N > 8 && M > FEWEST_TESTS && B * M <= MOST_TESTS_PER_SM * sm_count
      # A large factor leaves room for few test points, and tensor is faster than many passes over them.
      HAS_ROOM: "PASSES <= 3 || ROOM >= (T == f32 ? 8 : 6)"
    when: "arch >= (T == f32 ? 80 : 90) && D <= 16 && ROOM >= 1 && FRAGMENTS <= MOST_WARPS"
    prefer: "!on_host && (LARGE && !FEW_TESTS || MANY_TESTS) && HAS_ROOM"
    temps:
      info: {shape: [B], dtype: i32}
    errors:
      info: *not_positive_definite
    steps:
      - kernel: posterior_strips<T, D, FRAGMENTS, N % STRIP == 0, TEST_WARPS, WARPS, RESIDENT>
        source: gp_posterior/strips.cu
        grid: [B, SPLITS]
        block: [32 * WARPS]
        shared: STRIP_BYTES
        args: [x_train, y_train, x_test, mean, var, info, N, M, noise, lengthscale, variance, min_variance]

  fused:
    description: one launch, with the matrix in registers
    params:
      WORDS: sizeof(T) / 4 # registers for an element
      # A block holds K with a row under it for each of its test points. While SMs would stand idle, more and smaller
      # blocks are faster.
      FEW_TILES: B * ceil_div(M, TILE_TESTS) <= sm_count
      EXTRA_TILES: "FEW_TILES ? 1 : N * WORDS <= 192 ? 4 : 2"
      TESTS: min(M, TILE_TESTS * EXTRA_TILES)
      # The fewest threads that can hold the matrix do the least work twice, but a few problems want a thread a row.
      FEWEST: ceil_div(WORDS * N * (N / 2 + TESTS), ELEMENT_REGISTERS)
      FEW_BLOCKS: B * ceil_div(M, TESTS) <= 2 * sm_count
      WANTED: "FEW_BLOCKS ? min(4 * N + 32, 128) : 32"
      THREADS: min(256, next_pow2(max(FEWEST, WANTED)))
      LANES_DOWN: THREADS / LANES_ACROSS
      COLUMNS: round_up(N, LANES_ACROSS)
      ROWS: round_up(max(N + TESTS, COLUMNS), LANES_DOWN)
      BLOCKS: ceil_div(M, ROWS - N) # for each problem
      # A thread's registers: its share of the columns after the first panel, which are this tall on average, and then
      # the operands of an update, for as many columns at a time as there is room for.
      MEAN_HEIGHT: ROWS - COLUMNS / 2 + LANES_DOWN / 2
      HELD: WORDS * (COLUMNS - LANES_ACROSS) * MEAN_HEIGHT / THREADS
      OWN_ROWS: ROWS / LANES_DOWN
      DEPTH: "(HELD + 8 * OWN_ROWS <= 200 ? 8 : 4) / WORDS"
      OPERANDS: DEPTH * (OWN_ROWS + 2)
      REGISTERS: HELD + WORDS * max(60, OPERANDS + SPARE_REGISTERS)
      BLOCKS_PER_SM: blocks_per_sm(THREADS, REGISTERS)
      CHEAP_TO_FACTOR: "N <= (B * M <= 1536 * sm_count ? (T == f32 ? 64 : 24) : T == f32 ? 24 : 8)"
    tune: {EXTRA_TILES: [1, 2, 4], THREADS: [32, 64, 128, 256], DEPTH: [4, 8]}
    # A thread has 255 registers. A few more can spill and still leave this the fastest variant.
    when: N <= 256 && ROWS * WORDS <= 448 && REGISTERS <= 330 && DEPTH * WORDS <= 8
    # Each block factors the matrix again, which only pays while there are few of them or that is cheap. A block
    # also works out all its distances alone, which is slow if there are many coordinates and the other SMs are idle.
    prefer: >-
      N <= (T == f32 ? 240 : 160) && (BLOCKS <= 2 || B * BLOCKS <= 2 * sm_count || CHEAP_TO_FACTOR)
      && (D <= 256 || N <= 64 || 2 * B >= sm_count)
    temps:
      info: {shape: [B], dtype: i32}
    errors:
      info: *not_positive_definite
    steps:
      - kernel: gp_posterior<T, D, ROWS, COLUMNS, THREADS, DEPTH, BLOCKS_PER_SM>
        source: gp_posterior/fused.cu
        grid: [B * BLOCKS]
        block: [THREADS]
        args: [x_train, y_train, x_test, mean, var, info, N, M, BLOCKS, noise, lengthscale, variance, min_variance]

  tensor:
    description: one launch, with a block for each tile and the updates on Hopper's tensor cores
    params:
      TILES: ceil_div(N, TILE)
      TEST_TILES: ceil_div(M, TILE)
    when: arch == 90
    prefer: "!on_host && N > 128 && (D <= 1024 || 2 * B >= sm_count || N >= 2048)"
    temps:
      info: {shape: [B], dtype: i32}
      counters: {shape: [1 + B * (TILES + TEST_TILES)], dtype: i32}
      operands: [B, TILES + TEST_TILES, TILES, TILE, TILE]
      diagonals: [B, TILES, TILE, TILE]
      residuals: [B, N]
    errors:
      info: *not_positive_definite
    steps:
      - fill: {tensor: counters, value: 0}
      - kernel: posterior_tile<T, D>
        source: gp_posterior/tensor.cu
        options: [-arch=sm_90a]
        grid: [B * (TILES * (TILES + 1) / 2 + TILES * TEST_TILES)]
        block: [TILE_THREADS]
        shared: PIPELINE_BYTES
        args: [x_train, y_train, x_test, mean, var, info, counters, operands, diagonals, residuals, B, N, M, noise, lengthscale, variance, min_variance]

  blocked:
    description: three launches for each band of columns, for any size
    params:
      BAND: min(512 / sizeof(T), round_up(N, 16))
      GROUP: 2
      FACTOR_THREADS: "B <= 2 * sm_count && BAND > 32 ? 256 : 128"
      # Large tiles do more arithmetic for each load, but there must be enough of them to go round.
      BELOW: B * (N / 2 + M) # rows under a band, on average
      SOLVE_ROWS: "BELOW >= 128 * sm_count ? 128 : BELOW >= 64 * sm_count ? 64 : 32"
      SIDE: "T == f32 && BELOW * N >= 4 * 128 * 128 * sm_count ? 128 : 64"
    tune: {GROUP: [1, 2, 4], SOLVE_ROWS: [32, 64, 128], SIDE: [64, 128]}
    when: T == f32 || SIDE == 64
    # In f64 cuBLAS has tensor cores, which win once the updates are most of the work.
    prefer: (T == f32 || N <= 1024 || (N <= 2048 && M <= N / 2)) && (D <= 128 || 2 * B >= sm_count || N >= 2048)
    temps:
      A: [B, "N > BAND ? N + M : N", "round_up(N, BAND)"]
      z: [B, "round_up(N, BAND)"]
      info: {shape: [B], dtype: i32}
    errors:
      info: *not_positive_definite
    steps:
      - for: k
        range: [0, N, BAND]
        let:
          start: k - k % (GROUP * BAND)
          end: min(k + BAND, N)
          stop: "end == start + GROUP * BAND ? N : min(end + BAND, N)"
        steps:
          - kernel: factor_diagonal<T, D, BAND, FACTOR_THREADS>
            source: gp_posterior/blocked.cu
            grid: [B]
            block: [FACTOR_THREADS]
            args: [x_train, y_train, A, "stride(A, 0)", "stride(A, 1)", z, info, N, k, noise, lengthscale, variance]
          - kernel: solve_below<T, D, BAND, SOLVE_ROWS, 128>
            source: gp_posterior/blocked.cu
            grid: ["B * ceil_div(N + M - end, SOLVE_ROWS)"]
            block: [128]
            args: [x_train, y_train, x_test, A, "stride(A, 0)", "stride(A, 1)", z, mean, var, N, M, k, lengthscale, variance, min_variance]
          - kernel: update_trailing<T, D, SIDE>
            source: gp_posterior/blocked.cu
            grid: ["B * ceil_div(N + M - end, SIDE) * ceil_div(stop - end, SIDE)"]
            block: [256]
            args: [x_train, x_test, A, "stride(A, 0)", "stride(A, 1)", N, M, start, end, stop, noise, lengthscale, variance]

  library:
    description: cuSOLVER and cuBLAS between two kernels, for any size
    temps:
      K: [B, N, N]
      V: [B, M + 1, N]
    steps:
      - kernel: covariances<T, D>
        source: gp_posterior/library.cu
        grid: ["B * ceil_div(N, 32) * (ceil_div(N, 32) + ceil_div(M, 32))"]
        block: [32, 4]
        args: [x_train, y_train, x_test, K, V, N, M, noise, lengthscale, variance]
      - cholesky: {a: K, upper: true}
      - solve_triangular: {l: K, b: V, upper: true, side: right}
      - kernel: mean_and_variance<T>
        source: gp_posterior/library.cu
        grid: ["ceil_div(B * M, 8)"]
        block: [32, 8]
        args: [V, mean, var, B, N, M, variance, min_variance]
baseline: library

# With many coordinates, a lengthscale near sqrt(D) / 2 keeps K from being all but diagonal.
cases:
  small: {B: 8, N: 128, M: 32, D: 4}
  odd: {B: 8, N: 141, M: 29, D: 4}
  many_tiny: {B: 4096, N: 32, M: 8, D: 4}
  many: {B: 2048, N: 128, M: 32, D: 4}
  wide: {B: 1, N: 128, M: 65536, D: 4}
  medium: {B: 64, N: 512, M: 128, D: 8, lengthscale: sqrt(D) / 2}
  large: {B: 4, N: 2048, M: 512, D: 8, lengthscale: sqrt(D) / 2}
  huge: {B: 1, N: 8192, M: 1024, D: 16, lengthscale: sqrt(D) / 2}
  largest: {B: 1, N: 16384, M: 1024, D: 16, lengthscale: sqrt(D) / 2}
