description: a weighted sum of each node's neighbours, with weights for each head
origin: PopcornBench level1/18_CSRMultiHeadSpMM
dims:
  N: {default: 320, range: [1, 4096]} # nodes
  DEGREE: {default: 14, range: [1, 128]} # on average
  E: N * DEGREE
  H: {default: 8, range: [1, 64]} # heads
  D: {default: 32, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  row_ptr: {shape: [N + 1], dtype: i32, init: {csr_offsets: E}}
  columns: {shape: [E], dtype: i32, init: {integers: [0, N]}}
  weights: [E, H]
  features: [N, H, D]
outputs:
  y: [N, H, D]
work: {flops: 2 * E * H * D}
reference:
  torch: |
    return torch::segment_reduce(features.index({columns}) * weights.unsqueeze(2), "sum", {}, {}, row_ptr);
cases:
  full: {}
  tiny: {N: 7, DEGREE: 3, H: 2, D: 5}
