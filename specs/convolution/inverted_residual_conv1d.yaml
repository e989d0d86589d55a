description: expand the channels, filter each, GELU, project back and add the input
origin: PopcornBench level2/19_DepthwiseSeparableConv1D_GELU_ResAdd
dims:
  B: {default: 32, range: [1, 256]}
  C: {default: 256, range: [1, 2048]} # channels
  E: {default: 512, range: [1, 4096]} # expanded channels
  L: {default: 4096, range: [1, 32768]}
  K: {default: 9, range: [1, 128]} # taps
constraints: [K % 2 == 1]
dtypes: [f32, f64]
inputs:
  x: [B, C, L]
  expand_weight: {shape: [E, C, 1], init: fan_in}
  expand_bias: {shape: [E], init: {fan_in: C}}
  filter_weight: {shape: [E, 1, K], init: fan_in}
  filter_bias: {shape: [E], init: {fan_in: K}}
  project_weight: {shape: [C, E, 1], init: fan_in}
  project_bias: {shape: [C], init: {fan_in: E}}
outputs:
  y: [B, C, L]
work: {flops: 2 * B * L * E * (2 * C + K)}
reference:
  torch: |
    auto h = torch::conv1d(torch::conv1d(x, expand_weight, expand_bias), filter_weight, filter_bias, 1, K / 2, 1, E);
    return torch::conv1d(torch::gelu(h), project_weight, project_bias) + x;
cases:
  full: {}
  tiny: {B: 2, C: 3, E: 6, L: 19}
