description: softmax over the edges of each node, in CSR form
origin: PopcornBench level1/2_GraphEdgeSoftmaxCSR
dims:
  N: {default: 512, range: [1, 4096]} # nodes
  DEGREE: {default: 24, range: [1, 256]} # on average
  E: N * DEGREE
dtypes: [f32, f64]
inputs:
  row_ptr: {shape: [N + 1], dtype: i32, init: {csr_offsets: E}}
  scores: [E]
outputs:
  weights: [E]
work: {flops: 4 * E}
reference:
  torch: |
    auto node = torch::searchsorted(row_ptr, torch::arange(E, row_ptr.options()), false, true) - 1;
    auto powers = (scores - torch::segment_reduce(scores, "max", {}, {}, row_ptr).index({node})).exp();
    return powers / torch::segment_reduce(powers, "sum", {}, {}, row_ptr).index({node});
cases:
  full: {}
  tiny: {N: 7, DEGREE: 3}
