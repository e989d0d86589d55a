description: evenly spaced Gaussians of each distance, under a cosine that falls to 0 at the cut-off
origin: PopcornBench level1/21_RadialBasisFunctionExpansion
dims:
  B: {default: 8, range: [1, 64]}
  N: {default: 256, range: [1, 2048]} # atoms
  K: {default: 64, range: [2, 512]} # Gaussians
dtypes: [f32, f64]
scalars:
  cutoff: 5
inputs:
  distances: {shape: [B, N, N], init: {uniform: [0, 6]}}
outputs:
  y: [B, N, N, K]
work: {flops: 4 * B * N * N * K}
reference:
  torch: |
    auto d = distances.unsqueeze(-1);
    auto envelope = ((d * (M_PI / cutoff)).cos() + 1) / 2 * (d < cutoff);
    return (((d - torch::linspace(0, cutoff, K, d.options())) * ((K - 1) / cutoff)).square() * -0.5).exp() * envelope;
cases:
  full: {}
  tiny: {B: 2, N: 5, K: 7}
