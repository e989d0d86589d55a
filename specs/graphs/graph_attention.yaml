description: softmax over each node's edges, then that mix of its neighbours' values
origin: PopcornBench level2/37_CSRFusedAttentionValue
dims:
  N: {default: 384, range: [1, 4096]} # nodes
  DEGREE: {default: 18, range: [1, 256]} # on average
  E: N * DEGREE
  F: {default: 64, range: [1, 512]} # features
dtypes: [f32, f64]
inputs:
  row_ptr: {shape: [N + 1], dtype: i32, init: {csr_offsets: E}}
  columns: {shape: [E], dtype: i32, init: {integers: [0, N]}}
  scores: [E]
  values: [N, F]
outputs:
  y: [N, F]
work: {flops: 2 * E * F}
reference:
  torch: |
    auto node = torch::searchsorted(row_ptr, torch::arange(E, row_ptr.options()), false, true) - 1;
    auto powers = (scores - torch::segment_reduce(scores, "max", {}, {}, row_ptr).index({node})).exp();
    auto weights = powers / torch::segment_reduce(powers, "sum", {}, {}, row_ptr).index({node});
    return torch::segment_reduce(values.index({columns}) * weights.unsqueeze(1), "sum", {}, {}, row_ptr);
cases:
  full: {}
  tiny: {N: 7, DEGREE: 3, F: 5}
