description: gated attention along each row of a grid of pairs, with a bias and a mask that all rows share
origin: PopcornBench level2/6_TriangularAttention
dims:
  B: {default: 2, range: [1, 64]}
  N: {default: 32, range: [1, 256]} # residues
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 16, range: [2, 128]}
  C: H * D
dtypes: [f32, f64]
inputs:
  pairs: [B, N, N, C]
  mask: {shape: [B, N, N], init: {integers: [0, 2]}}
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  qkv_weight: {shape: [3 * C, C], init: fan_in}
  gate_weight: {shape: [C, C], init: fan_in}
  gate_bias: {shape: [C], init: {fan_in: C}}
  pair_weight: {shape: [H, C], init: fan_in}
  out_weight: {shape: [C, C], init: fan_in}
  out_bias: {shape: [C], init: {fan_in: C}}
prepare:
  torch: mask.diagonal(0, 1, 2).fill_(1);
outputs:
  y: [B, N, N, C]
work: {flops: 2 * B * N * N * C * (5 * C + 2 * N)}
reference:
  torch: |
    auto x = torch::layer_norm(pairs, {C}, norm_weight, norm_bias);
    auto qkv = torch::linear(x, qkv_weight).view({B, N, N, 3, H, D}).permute({3, 0, 1, 4, 2, 5}).contiguous();
    auto bias = torch::linear(x, pair_weight).permute({0, 3, 1, 2}).masked_fill(mask.unsqueeze(1) == 0, -INFINITY);
    auto mixed =
        torch::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], bias.unsqueeze(1)).transpose(2, 3).flatten(3);
    return torch::linear(torch::linear(x, gate_weight, gate_bias).sigmoid() * mixed, out_weight, out_bias);
cases:
  full: {}
  tiny: {N: 5, H: 2, D: 3}
