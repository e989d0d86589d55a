description: gated attention along each sequence of an alignment, with a bias from the pairs
origin: PopcornBench level2/29_MSARowAttention
dims:
  B: {default: 2, range: [1, 64]}
  S: {default: 8, range: [1, 64]} # sequences
  N: {default: 32, range: [1, 256]} # residues
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 16, range: [2, 128]}
  C: H * D
  P: {default: 64, range: [1, 512]} # features of a pair
dtypes: [f32, f64]
inputs:
  msa: [B, S, N, C]
  pairs: [B, N, N, P]
  mask: {shape: [B, S, N], init: {integers: [0, 2]}}
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  qkv_weight: {shape: [3 * C, C], init: fan_in}
  gate_weight: {shape: [C, C], init: fan_in}
  gate_bias: {shape: [C], init: {fan_in: C}}
  pair_weight: {shape: [H, P], init: fan_in}
  out_weight: {shape: [C, C], init: fan_in}
  out_bias: {shape: [C], init: {fan_in: C}}
prepare:
  torch: mask.select(2, 0).fill_(1);
outputs:
  y: [B, S, N, C]
work: {flops: 2 * B * S * N * C * (5 * C + 2 * N)}
reference:
  torch: |
    auto x = torch::layer_norm(msa, {C}, norm_weight, norm_bias);
    auto qkv = torch::linear(x, qkv_weight).view({B, S, N, 3, H, D}).permute({3, 0, 1, 4, 2, 5}).contiguous();
    auto bias = torch::where(mask.view({B, S, 1, 1, N}) == 0, -INFINITY,
                             torch::linear(pairs, pair_weight).permute({0, 3, 1, 2}).unsqueeze(1));
    auto mixed = torch::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], bias).transpose(2, 3).flatten(3);
    return torch::linear(torch::linear(x, gate_weight, gate_bias).sigmoid() * mixed, out_weight, out_bias);
cases:
  full: {}
  tiny: {S: 3, N: 5, H: 2, D: 3, P: 4}
