description: a dilated filter for each channel, SiLU, then a mix of the channels
origin: PopcornBench level2/39_Fused1DTemporalConvolution
dims:
  B: {default: 16, range: [1, 128]}
  C: {default: 128, range: [1, 1024]} # channels in
  O: {default: 128, range: [1, 1024]} # channels out
  L: {default: 2048, range: [1, 16384]}
  K: {default: 5, range: [1, 64]} # taps
  DILATION: {default: 2, range: [1, 64]}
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
    return torch::conv1d(torch::silu(torch::conv1d(x, depthwise, {}, 1, K / 2 * DILATION, DILATION, C)), pointwise);
cases:
  full: {}
  tiny: {B: 2, C: 3, O: 5, L: 37}
