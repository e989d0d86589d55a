description: add each expert's row, scaled by its gate, to that of its token
origin: PopcornBench level1/16_DeepSeekMoECombineScatter
dims:
  N: {default: 1536, range: [1, 16384]} # tokens
  D: {default: 128, range: [1, 1024]}
  FANOUT: {default: 2, range: [1, 64]} # rows for each token, on average
  R: N * FANOUT
dtypes: [f32, f64]
inputs:
  rows: [R, D]
  token: {shape: [R], dtype: i32, init: {integers: [0, N]}}
  gates: {shape: [R], init: {uniform: [0, 1]}}
outputs:
  y: [N, D]
work: {flops: 2 * R * D}
reference:
  torch: |
    return torch::zeros({N, D}, rows.options()).index_add_(0, token, rows * gates.unsqueeze(1));
cases:
  full: {}
  tiny: {N: 7, D: 5}
