version: 1
name: gp_posterior
description: the posterior mean and variance of a Gaussian process with an RBF kernel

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
constraints: [lengthscale != 0]

inputs:
  x_train: [B, N, D]
  y_train: [B, N, 1]
  x_test: [B, M, D]
outputs:
  mean: [B, M, 1]
  var: [B, M]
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
        return variance - explained < real(1e-6) ? real(1e-6) : variance - explained;

variants:
  fused:
    description: one launch, with the matrix in registers
    params:
      # A block takes 16 EXTRA_TILES - 1 test points. While SMs would stand idle, more and smaller blocks are faster.
      EXTRA_TILES: "B * ceil_div(M, 15) <= sm_count ? 1 : min(ceil_div(M + 1, 16), 3)"
      ROWS: round_up(N, 16) + 16 * EXTRA_TILES
    tune: {EXTRA_TILES: [1, 2, 3, 4]}
    # The matrix must fit in registers, and the points in static shared memory.
    when: "N <= (T == f32 ? 224 : 160) && ROWS * (D + 9) * sizeof(T) <= 48 * 1024"
    temps:
      info: {shape: [B], dtype: i32}
    errors:
      info: "'K' is not positive definite in batch entry {index} (pivot {value})"
    steps:
      - kernel: gp_posterior<T, N, M, D, EXTRA_TILES>
        source: gp_posterior/fused.cu
        grid: ["B * ceil_div(M, 16 * EXTRA_TILES - 1)"]
        block: [256]
        args: [x_train, y_train, x_test, mean, var, info, noise, lengthscale, variance]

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
        args: [V, mean, var, B, N, M, lengthscale, variance]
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
