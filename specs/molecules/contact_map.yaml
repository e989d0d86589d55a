description: the chance that two residues touch, from an MLP on their symmetrised features
origin: PopcornBench level2/43_ContactMapPrediction
dims:
  B: {default: 4, range: [1, 64]}
  N: {default: 64, range: [1, 512]} # residues
  C: {default: 64, range: [2, 512]}
  M: {default: 32, range: [1, 256]} # the MLP's width
dtypes: [f32, f64]
inputs:
  pairs: [B, N, N, C]
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  weight1: {shape: [M, C], init: fan_in}
  bias1: {shape: [M], init: {fan_in: C}}
  weight2: {shape: [M, M], init: fan_in}
  bias2: {shape: [M], init: {fan_in: M}}
  weight3: {shape: [1, M], init: fan_in}
  bias3: {shape: [1], init: {fan_in: M}}
outputs:
  contacts: [B, N, N]
work: {flops: B * N * N * M * (C + M)}
reference:
  torch: |
    auto x = torch::layer_norm(pairs, {C}, norm_weight, norm_bias);
    auto h = torch::linear((x + x.transpose(1, 2)) / 2, weight1, bias1).relu();
    return torch::linear(torch::linear(h, weight2, bias2).relu(), weight3, bias3).squeeze(-1).sigmoid();
cases:
  full: {}
  tiny: {B: 2, N: 5, C: 6, M: 4}
