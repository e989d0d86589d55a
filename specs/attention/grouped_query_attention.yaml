description: causal attention with shared heads of keys and values, with the heads after the tokens
origin: PopcornBench level2/15_GQAKVHeadExpansionAttention
dims:
  B: {default: 2, range: [1, 64]}
  L: {default: 80, range: [1, 1024]}
  KV: {default: 2, range: [1, 64]} # heads of keys and values
  GROUP: {default: 4, range: [1, 64]}
  H: KV * GROUP
  D: {default: 32, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  q: [B, L, H, D]
  k: [B, L, KV, D]
  v: [B, L, KV, D]
outputs:
  y: [B, L, H, D]
work: {flops: 2 * B * H * L * (L + 1) * D}
reference:
  torch: |
    auto mixed = torch::scaled_dot_product_attention(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), {}, 0,
                                                     true, {}, true);
    return mixed.transpose(1, 2);
cases:
  full: {}
  tiny: {L: 7, GROUP: 2, D: 5}
