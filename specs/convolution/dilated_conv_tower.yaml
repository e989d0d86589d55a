description: rounds of layer norm, GELU and a filter whose dilation doubles, each adding the first input
origin: PopcornBench level3/1_DilatedConvTower_GenomicBlock
dims:
  B: {default: 32, range: [1, 256]}
  C: {default: 256, range: [1, 2048]} # channels
  L: {default: 4096, range: [2, 32768]}
  ROUNDS: {default: 9, range: [1, 16]}
dtypes: [f32, f64]
inputs:
  x: [B, C, L]
  norm_weight: {shape: [ROUNDS, C, L], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [ROUNDS, C, L], init: {uniform: [-0.5, 0.5]}}
  weight: {shape: [ROUNDS, C, C, 3], init: {fan_in: 3 * C}}
  bias: {shape: [ROUNDS, C], init: {fan_in: 3 * C}}
outputs:
  y: [B, C, L]
work: {flops: 6 * ROUNDS * B * C * C * L}
reference:
  torch: |
    auto h = x;
    for (int64_t i = 0; i < ROUNDS; ++i) {
      h = torch::gelu(torch::layer_norm(h, {C, L}, norm_weight[i], norm_bias[i]));
      h = torch::conv1d(h, weight[i], bias[i], 1, 1 << i, 1 << i) + x;
    }
    return h;
cases:
  full: {}
  tiny: {B: 2, C: 4, L: 19, ROUNDS: 3}
