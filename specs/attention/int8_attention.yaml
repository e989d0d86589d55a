description: causal attention on 8-bit integers, with a scale for each head
origin: PopcornBench level2/17_FP8ScaledAttention
dims:
  B: {default: 2, range: [1, 64]}
  L: {default: 72, range: [1, 1024]}
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 32, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  q: {shape: [B, L, H, D], dtype: i8, init: {integers: [-127, 128]}}
  k: {shape: [B, L, H, D], dtype: i8, init: {integers: [-127, 128]}}
  v: {shape: [B, L, H, D], dtype: i8, init: {integers: [-127, 128]}}
  q_scale: {shape: [H], init: {uniform: [0.01, 0.02]}}
  k_scale: {shape: [H], init: {uniform: [0.01, 0.02]}}
  v_scale: {shape: [H], init: {uniform: [0.01, 0.02]}}
outputs:
  y: [B, L, H, D]
work: {flops: 2 * B * H * L * (L + 1) * D}
reference:
  torch: |
    auto heads = [](torch::Tensor x, torch::Tensor scale) { return (x * scale.unsqueeze(1)).transpose(1, 2); };
    return torch::scaled_dot_product_attention(heads(q, q_scale), heads(k, k_scale), heads(v, v_scale), {}, 0, true)
        .transpose(1, 2);
cases:
  full: {}
  tiny: {L: 7, H: 2, D: 5}
