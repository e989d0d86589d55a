description: gated attention across the sequences of an alignment, at each residue
origin: PopcornBench level2/32_MSAColumnAttention
dims:
  B: {default: 2, range: [1, 64]}
  S: {default: 8, range: [1, 64]} # sequences
  N: {default: 32, range: [1, 256]} # residues
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 16, range: [2, 128]}
  C: H * D
dtypes: [f32, f64]
inputs:
  msa: [B, S, N, C]
  mask: {shape: [B, S, N], init: {integers: [0, 2]}}
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  qkv_weight: {shape: [3 * C, C], init: fan_in}
  gate_weight: {shape: [C, C], init: fan_in}
  gate_bias: {shape: [C], init: {fan_in: C}}
  out_weight: {shape: [C, C], init: fan_in}
  out_bias: {shape: [C], init: {fan_in: C}}
prepare:
  torch: mask.select(1, 0).fill_(1);
outputs:
  y: [B, S, N, C]
work: {flops: 2 * B * S * N * C * (5 * C + 2 * S)}
reference:
  torch: |
    auto x = torch::layer_norm(msa, {C}, norm_weight, norm_bias);
    auto qkv = torch::linear(x, qkv_weight).view({B, S, N, 3, H, D}).permute({3, 0, 2, 4, 1, 5}).contiguous();
    auto mixed = torch::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], (mask != 0).mT().view({B, N, 1, 1, S}));
    auto gate = torch::linear(x, gate_weight, gate_bias).sigmoid();
    return torch::linear(gate * mixed.permute({0, 3, 1, 2, 4}).flatten(3), out_weight, out_bias);
cases:
  full: {}
  tiny: {S: 3, N: 5, H: 2, D: 3}
