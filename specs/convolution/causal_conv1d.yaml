description: a dense filter that sees only the present and the past
origin: PopcornBench level1/5_Conv1d_Causal
dims:
  B: {default: 32, range: [1, 256]}
  C: {default: 256, range: [1, 2048]} # channels in
  O: {default: 256, range: [1, 2048]} # channels out
  L: {default: 8192, range: [1, 65536]}
  K: {default: 4, range: [1, 64]} # taps
dtypes: [f32, f64]
inputs:
  x: [B, C, L]
  weight: {shape: [O, C, K], init: fan_in}
outputs:
  y: [B, O, L]
work: {flops: 2 * B * O * C * L * K}
reference:
  torch: |
    return torch::conv1d(torch::constant_pad_nd(x, {K - 1, 0}), weight);
cases:
  full: {}
  tiny: {B: 2, C: 3, O: 5, L: 37}
