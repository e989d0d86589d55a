description: an MLP on every pair of objects, the maximum over each one's edges, layer norm and a residual
origin: PopcornBench level2/10_GFVLA_FusedPairwiseNodeAggregate
dims:
  B: {default: 4, range: [1, 64]}
  N: {default: 24, range: [1, 256]} # objects
  C: {default: 96, range: [2, 1024]}
  P: {default: 16, range: [1, 128]} # features of a pair
  M: {default: 192, range: [1, 2048]} # the MLP's width
dtypes: [f32, f64]
inputs:
  nodes: [B, N, C]
  pairs: [B, N, N, P]
  mask: {shape: [B, N, N], init: {integers: [0, 2]}}
  weight1: {shape: [M, 2 * C + P], init: fan_in}
  bias1: {shape: [M], init: {fan_in: 2 * C + P}}
  weight2: {shape: [C, M], init: fan_in}
  bias2: {shape: [C], init: {fan_in: M}}
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
prepare:
  torch: mask.diagonal(0, 1, 2).fill_(1);
outputs:
  y: [B, N, C]
work: {flops: 2 * B * N * N * M * (C + P)}
reference:
  torch: |
    auto joined =
        torch::cat({nodes.unsqueeze(2).expand({B, N, N, C}), nodes.unsqueeze(1).expand({B, N, N, C}), pairs}, -1);
    auto messages = torch::linear(torch::silu(torch::linear(joined, weight1, bias1)), weight2, bias2);
    auto pooled = messages.masked_fill(mask.unsqueeze(-1) < 0.5, -INFINITY).amax(2);
    return nodes + torch::layer_norm(pooled, {C}, norm_weight, norm_bias);
cases:
  full: {}
  tiny: {B: 2, N: 5, C: 6, P: 3, M: 7}
