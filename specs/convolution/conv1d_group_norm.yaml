description: a dense filter, then group norm
origin: PopcornBench level2/35_FusedConv1dGroupNorm
dims:
  B: {default: 16, range: [1, 128]}
  C: {default: 128, range: [1, 1024]} # channels in
  G: {default: 32, range: [1, 256]} # groups
  WIDTH: {default: 8, range: [1, 64]} # channels in a group
  O: G * WIDTH
  L: {default: 1024, range: [2, 8192]}
  K: {default: 3, range: [1, 64]} # taps
constraints: [K % 2 == 1]
dtypes: [f32, f64]
inputs:
  x: [B, C, L]
  weight: {shape: [O, C, K], init: fan_in}
  norm_weight: {shape: [O], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [O], init: {uniform: [-0.5, 0.5]}}
outputs:
  y: [B, O, L]
work: {flops: 2 * B * O * C * L * K}
reference:
  torch: |
    return torch::group_norm(torch::conv1d(x, weight, {}, 1, K / 2), G, norm_weight, norm_bias);
cases:
  full: {}
  tiny: {B: 2, C: 3, G: 2, WIDTH: 3, L: 19}
