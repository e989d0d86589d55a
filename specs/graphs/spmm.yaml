description: a CSR matrix times a dense one, which is a weighted sum of each node's neighbours
origin: PopcornBench level1/3_CSRSpMMMessagePassing
dims:
  N: {default: 768, range: [1, 8192]} # nodes
  DEGREE: {default: 20, range: [1, 256]} # on average
  E: N * DEGREE
  F: {default: 96, range: [1, 1024]} # features
dtypes: [f32, f64]
inputs:
  row_ptr: {shape: [N + 1], dtype: i32, init: {csr_offsets: E}}
  columns: {shape: [E], dtype: i32, init: {integers: [0, N]}}
  weights: [E]
  features: [N, F]
outputs:
  y: [N, F]
work: {flops: 2 * E * F}
reference:
  torch: |
    return torch::segment_reduce(features.index({columns}) * weights.unsqueeze(1), "sum", {}, {}, row_ptr);
cases:
  full: {}
  tiny: {N: 7, DEGREE: 3, F: 5}
