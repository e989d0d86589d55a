description: group norm, then SiLU
origin: PopcornBench level2/28_FusedGroupNormSiLU
dims:
  B: {default: 8, range: [1, 64]}
  G: {default: 32, range: [1, 256]} # groups
  WIDTH: {default: 8, range: [1, 64]} # channels in a group
  C: G * WIDTH
  H: {default: 24, range: [1, 256]}
  W: {default: 24, range: [2, 256]}
dtypes: [f32, f64]
inputs:
  x: [B, C, H, W]
  weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
outputs:
  y: [B, C, H, W]
work: {flops: 10 * B * C * H * W}
reference:
  torch: |
    return torch::silu(torch::group_norm(x, G, weight, bias));
cases:
  full: {}
  tiny: {B: 2, G: 2, WIDTH: 3, H: 3, W: 5}
