description: the predictive mean and variance of a linear model with a Gaussian prior
origin: PopcornBench level3/9_BayesianLinearRegression
dims:
  B: {default: 16, range: [1, 128]}
  N: {default: 256, range: [1, 2048]} # training points
  M: {default: 64, range: [1, 512]} # test points
  D: {default: 16, range: [1, 128]}
dtypes: [f32, f64]
scalars:
  prior_precision: {default: 1, range: [0.1, 10]}
  noise_precision: {default: 1, range: [0.1, 10]}
inputs:
  x: [B, N, D]
  y: [B, N, 1]
  x_test: [B, M, D]
outputs:
  mean: [B, M, 1]
  variance: [B, M]
work: {flops: B * D * D * (N + M + D / 3)}
reference:
  torch: |
    auto factor =
        torch::linalg_cholesky(prior_precision * torch::eye(D, x.options()) + noise_precision * x.mT().matmul(x));
    auto weights = torch::cholesky_solve(noise_precision * x.mT().matmul(y), factor);
    auto whitened = torch::linalg_solve_triangular(factor, x_test.mT(), false);
    return {x_test.matmul(weights), whitened.square().sum(1) + 1 / noise_precision};
cases:
  full: {}
  tiny: {B: 2, N: 9, M: 4, D: 3}
