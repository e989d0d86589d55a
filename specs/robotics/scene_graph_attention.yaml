description: attention among objects with a bias that an MLP makes from each pair, a mask of edges and a residual
origin: PopcornBench level2/4_GFVLA_FusedSceneGraphUpdate
dims:
  B: {default: 4, range: [1, 64]}
  N: {default: 24, range: [1, 256]} # objects
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 24, range: [1, 256]}
  C: H * D
  P: {default: 16, range: [1, 128]} # features of a pair
dtypes: [f32, f64]
inputs:
  nodes: [B, N, C]
  pairs: [B, N, N, P]
  mask: {shape: [B, N, N], init: {integers: [0, 2]}}
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  qkv_weight: {shape: [3 * C, C], init: fan_in}
  pair_weight1: {shape: [P, P], init: fan_in}
  pair_bias1: {shape: [P], init: {fan_in: P}}
  pair_weight2: {shape: [H, P], init: fan_in}
  pair_bias2: {shape: [H], init: {fan_in: P}}
  out_weight: {shape: [C, C], init: fan_in}
prepare:
  torch: mask.diagonal(0, 1, 2).fill_(1);
outputs:
  y: [B, N, C]
work: {flops: 2 * B * N * (4 * C * C + N * (2 * C + P * P + P * H))}
reference:
  torch: |
    auto x = torch::layer_norm(nodes, {C}, norm_weight, norm_bias);
    auto qkv = torch::linear(x, qkv_weight).view({B, N, 3, H, D}).permute({2, 0, 3, 1, 4}).contiguous();
    auto bias = torch::linear(torch::silu(torch::linear(pairs, pair_weight1, pair_bias1)), pair_weight2, pair_bias2);
    bias = bias.permute({0, 3, 1, 2}).masked_fill(mask.unsqueeze(1) < 0.5, -INFINITY);
    auto mixed = torch::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], bias);
    return nodes + torch::linear(mixed.transpose(1, 2).flatten(2), out_weight);
cases:
  full: {}
  tiny: {B: 2, N: 5, H: 2, D: 3, P: 3}
