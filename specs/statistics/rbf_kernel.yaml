description: the Gaussian kernel between every point of one set and every point of another
origin: PopcornBench level1/14_GaussianProcessRBFKernel
dims:
  B: {default: 16, range: [1, 128]}
  N: {default: 512, range: [1, 4096]}
  M: {default: 128, range: [1, 1024]}
  D: {default: 8, range: [1, 64]}
dtypes: [f32, f64]
scalars:
  lengthscale: {default: 1, range: [0.5, 4]}
  variance: {default: 1, range: [0.5, 4]}
inputs:
  x1: [B, N, D]
  x2: [B, M, D]
outputs:
  k: [B, N, M]
work: {flops: B * N * M * (2 * D + 2)}
reference:
  torch: |
    auto squared = (x1.unsqueeze(2) - x2.unsqueeze(1)).square().sum(-1);
    return variance * (squared * (-0.5 / (lengthscale * lengthscale))).exp();
cases:
  full: {}
  tiny: {B: 2, N: 7, M: 5, D: 3}
