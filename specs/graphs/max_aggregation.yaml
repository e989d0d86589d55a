description: the largest of each feature among a node's neighbours, or -inf if it has none
origin: PopcornBench level1/17_CSRMaxAggregation
dims:
  N: {default: 640, range: [1, 8192]} # nodes
  DEGREE: {default: 16, range: [1, 128]} # on average
  E: N * DEGREE
  F: {default: 80, range: [1, 1024]} # features
dtypes: [f32, f64]
inputs:
  row_ptr: {shape: [N + 1], dtype: i32, init: {csr_offsets: E}}
  columns: {shape: [E], dtype: i32, init: {integers: [0, N]}}
  features: [N, F]
outputs:
  y: [N, F]
work: {flops: E * F}
reference:
  torch: |
    return torch::segment_reduce(features.index({columns}), "max", {}, {}, row_ptr);
cases:
  full: {}
  tiny: {N: 7, DEGREE: 3, F: 5}
