description: batch norm with the batch's own statistics, ReLU, a dilated filter and a residual
origin: PopcornBench level2/12_BatchNorm_GELU_DilatedConv1d_ResAdd
dims:
  B: {default: 32, range: [1, 256]}
  C: {default: 256, range: [1, 2048]} # channels
  L: {default: 4096, range: [2, 32768]}
  DILATION: {default: 128, range: [1, 1024]}
dtypes: [f32, f64]
inputs:
  x: [B, C, L]
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  weight: {shape: [C, C, 3], init: fan_in}
  bias: {shape: [C], init: {fan_in: 3 * C}}
outputs:
  y: [B, C, L]
work: {flops: 6 * B * C * C * L}
reference:
  torch: |
    auto h = torch::batch_norm(x, norm_weight, norm_bias, {}, {}, true, 0.1, 1e-5, true).relu();
    return torch::conv1d(h, weight, bias, 1, DILATION, DILATION) + x;
cases:
  full: {}
  tiny: {B: 2, C: 4, L: 19, DILATION: 4}
