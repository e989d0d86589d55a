description: softmax over the edges of each node, for each head
origin: PopcornBench level1/6_EdgeSoftmaxMultiHeadCSR
dims:
  N: {default: 384, range: [1, 4096]} # nodes
  DEGREE: {default: 18, range: [1, 256]} # on average
  E: N * DEGREE
  H: {default: 8, range: [1, 64]} # heads
dtypes: [f32, f64]
inputs:
  row_ptr: {shape: [N + 1], dtype: i32, init: {csr_offsets: E}}
  scores: [E, H]
outputs:
  weights: [E, H]
work: {flops: 4 * E * H}
reference:
  torch: |
    auto node = torch::searchsorted(row_ptr, torch::arange(E, row_ptr.options()), false, true) - 1;
    auto powers = (scores - torch::segment_reduce(scores, "max", {}, {}, row_ptr).index({node})).exp();
    return powers / torch::segment_reduce(powers, "sum", {}, {}, row_ptr).index({node});
cases:
  full: {}
  tiny: {N: 7, DEGREE: 3, H: 3}
