description: the distance between every two atoms
origin: PopcornBench level1/19_PairwiseDistanceMatrix
dims:
  B: {default: 8, range: [1, 64]}
  N: {default: 512, range: [1, 4096]} # atoms
dtypes: [f32, f64]
inputs:
  positions: [B, N, 3]
outputs:
  distances: [B, N, N]
work: {flops: 9 * B * N * N}
reference:
  torch: |
    return ((positions.unsqueeze(2) - positions.unsqueeze(1)).square().sum(-1) + 1e-8).sqrt();
cases:
  full: {}
  tiny: {B: 2, N: 7}
