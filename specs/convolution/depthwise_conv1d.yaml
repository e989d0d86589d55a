description: filter each channel with its own taps, keeping the length
origin: PopcornBench level1/1_Conv1d_Depthwise
dims:
  B: {default: 32, range: [1, 256]}
  C: {default: 512, range: [1, 4096]} # channels
  L: {default: 8192, range: [1, 65536]}
  K: {default: 3, range: [1, 64]} # taps
constraints: [K % 2 == 1]
dtypes: [f32, f64]
inputs:
  x: [B, C, L]
  weight: {shape: [C, 1, K], init: fan_in}
outputs:
  y: [B, C, L]
work: {flops: 2 * B * C * L * K}
reference:
  torch: |
    return torch::conv1d(x, weight, {}, 1, K / 2, 1, C);
cases:
  full: {}
  tiny: {B: 2, C: 3, L: 37}
