description: cross-attention with rotary positions, between projections
origin: PopcornBench level2/3_FusedCrossAttentionRoPEDropout
dims:
  B: {default: 4, range: [1, 64]}
  L: {default: 64, range: [1, 512]} # queries
  S: {default: 128, range: [1, 1024]} # keys
  H: {default: 8, range: [1, 64]} # heads
  D: {default: 32, range: [2, 256], multiple_of: 2}
  C: H * D
dtypes: [f32, f64]
inputs:
  x: [B, L, C]
  context: [B, S, C]
  q_weight: {shape: [C, C], init: fan_in}
  k_weight: {shape: [C, C], init: fan_in}
  v_weight: {shape: [C, C], init: fan_in}
  out_weight: {shape: [C, C], init: fan_in}
outputs:
  y: [B, L, C]
work: {flops: 4 * B * C * (C * (L + S) + L * S)}
reference:
  torch: |
    auto heads = [&](torch::Tensor from, torch::Tensor weight) {
      return torch::linear(from, weight).unflatten(-1, {H, D}).transpose(1, 2);
    };
    auto rotate = [&](torch::Tensor h) {
      auto angles = torch::arange(h.size(2), x.options()).unsqueeze(1) *
                    torch::pow(10000, torch::arange(0, D, 2, x.options()) / -D);
      auto a = h.narrow(-1, 0, D / 2), b = h.narrow(-1, D / 2, D / 2);
      return torch::cat({a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()}, -1);
    };
    auto mixed = torch::scaled_dot_product_attention(rotate(heads(x, q_weight)), rotate(heads(context, k_weight)),
                                                     heads(context, v_weight));
    return torch::linear(mixed.transpose(1, 2).flatten(2), out_weight);
cases:
  full: {}
  tiny: {B: 2, L: 5, S: 7, H: 2, D: 4}
