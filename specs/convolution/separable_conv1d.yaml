description: a filter for each channel, then a mix of the channels
origin: PopcornBench level2/7_Conv1d_Depthwise_Separable
dims:
  B: {default: 32, range: [1, 256]}
  C: {default: 256, range: [1, 2048]} # channels in
  O: {default: 512, range: [1, 4096]} # channels out
  L: {default: 4096, range: [1, 32768]}
  K: {default: 9, range: [1, 128]} # taps
constraints: [K % 2 == 1]
dtypes: [f32, f64]
inputs:
  x: [B, C, L]
  depthwise: {shape: [C, 1, K], init: fan_in}
  pointwise: {shape: [O, C, 1], init: fan_in}
outputs:
  y: [B, O, L]
work: {flops: 2 * B * C * L * (K + O)}
reference:
  torch: |
    return torch::conv1d(torch::conv1d(x, depthwise, {}, 1, K / 2, 1, C), pointwise);
cases:
  full: {}
  tiny: {B: 2, C: 3, O: 5, L: 37}
