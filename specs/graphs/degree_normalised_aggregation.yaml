description: the sum of each node's neighbours, each divided by the root of both degrees
origin: PopcornBench level1/11_DegreeNormalizedAggregation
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
  degrees: {shape: [N], init: {integers: [1, 2 * DEGREE + 1]}}
outputs:
  y: [N, F]
work: {flops: 2 * E * F}
reference:
  torch: |
    auto scale = degrees.rsqrt().unsqueeze(1);
    return torch::segment_reduce((features * scale).index({columns}), "sum", {}, {}, row_ptr) * scale;
cases:
  full: {}
  tiny: {N: 7, DEGREE: 3, F: 5}
