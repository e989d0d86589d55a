description: causal attention whose keys and values are expanded from one latent
origin: PopcornBench level2/31_FusedMLAAttention
dims:
  B: {default: 2, range: [1, 64]}
  L: {default: 32, range: [1, 256]}
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 16, range: [1, 128]}
  R: {default: 24, range: [1, 256]} # the latent's rank
dtypes: [f32, f64]
inputs:
  q: [B, L, H, D]
  latent: [B, L, R]
  up_k: {shape: [R, H, D], init: {fan_in: R}}
  up_v: {shape: [R, H, D], init: {fan_in: R}}
outputs:
  y: [B, L, H, D]
work: {flops: 2 * B * H * L * D * (L + 1 + 2 * R)}
reference:
  torch: |
    auto k = torch::einsum("blr,rhd->bhld", {latent, up_k}), v = torch::einsum("blr,rhd->bhld", {latent, up_v});
    return torch::scaled_dot_product_attention(q.transpose(1, 2), k, v, {}, 0, true).transpose(1, 2);
cases:
  full: {}
  tiny: {L: 7, H: 2, D: 5, R: 3}
