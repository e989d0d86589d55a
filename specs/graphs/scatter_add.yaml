description: add each edge's features to those of its target node
origin: PopcornBench level1/15_COOScatterAddNodeFeatures
dims:
  N: {default: 768, range: [1, 8192]} # nodes
  E: {default: 16384, range: [1, 131072]} # edges
  F: {default: 64, range: [1, 512]} # features
dtypes: [f32, f64]
inputs:
  target: {shape: [E], dtype: i32, init: {integers: [0, N]}}
  features: [E, F]
outputs:
  y: [N, F]
work: {flops: E * F}
reference:
  torch: |
    return torch::zeros({N, F}, features.options()).index_add_(0, target, features);
cases:
  full: {}
  tiny: {N: 7, E: 19, F: 5}
