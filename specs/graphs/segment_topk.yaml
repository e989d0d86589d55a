description: the K largest scores among each node's edges and their places, the earlier of equals first, padded with
  -inf and -1
origin: PopcornBench level1/8_SegmentTopKCSR
dims:
  N: {default: 320, range: [1, 4096]} # nodes
  DEGREE: {default: 12, range: [1, 128]} # on average
  E: N * DEGREE
  K: {default: 4, range: [1, 64]}
dtypes: [f32, f64]
inputs:
  row_ptr: {shape: [N + 1], dtype: i32, init: {csr_offsets: E}}
  scores: [E]
outputs:
  values: [N, K]
  places: {shape: [N, K], dtype: i64}
work: {flops: E * K}
reference:
  torch: |
    auto node = torch::searchsorted(row_ptr, torch::arange(E, row_ptr.options()), false, true) - 1;
    auto by_score = scores.argsort(true, 0, true);
    auto order = by_score.index({node.index({by_score}).argsort(true, 0, false)});
    auto wanted = row_ptr.narrow(0, 0, N).unsqueeze(1) + torch::arange(K, row_ptr.options());
    auto missing = wanted >= row_ptr.narrow(0, 1, N).unsqueeze(1);
    auto edges = order.index({wanted.clamp_max(E - 1)});
    return {scores.index({edges}).masked_fill(missing, -INFINITY), edges.masked_fill(missing, -1)};
cases:
  full: {}
  tiny: {N: 7, DEGREE: 3}
