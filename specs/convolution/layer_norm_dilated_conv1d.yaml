description: layer norm over channels and length, GELU, a dilated filter and a residual
origin: PopcornBench level2/5_LayerNorm_GELU_DilatedConv1d_ResAdd
dims:
  B: {default: 32, range: [1, 256]}
  C: {default: 256, range: [1, 2048]} # channels
  L: {default: 4096, range: [2, 32768]}
  DILATION: {default: 4, range: [1, 64]}
dtypes: [f32, f64]
inputs:
  x: [B, C, L]
  norm_weight: {shape: [C, L], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C, L], init: {uniform: [-0.5, 0.5]}}
  weight: {shape: [C, C, 3], init: fan_in}
  bias: {shape: [C], init: {fan_in: 3 * C}}
outputs:
  y: [B, C, L]
work: {flops: 6 * B * C * C * L}
reference:
  torch: |
    auto h = torch::gelu(torch::layer_norm(x, {C, L}, norm_weight, norm_bias));
    return torch::conv1d(h, weight, bias, 1, DILATION, DILATION) + x;
cases:
  full: {}
  tiny: {B: 2, C: 4, L: 19}
