description: blend each token with a copy rounded to 8 bits, then a linear layer
origin: PopcornBench level2/13_QuantVLA_SelectiveLayoutFusion
dims:
  B: {default: 8, range: [1, 64]}
  L: {default: 64, range: [1, 512]}
  D: {default: 128, range: [1, 1024]}
dtypes: [f32, f64]
inputs:
  x: [B, L, D]
  logits: [B, L]
  weight: {shape: [D, D], init: fan_in}
  bias: {shape: [D], init: {fan_in: D}}
outputs:
  y: {shape: [B, L, D], mismatches: 0.02} # a value halfway between two levels may round either way, which moves its whole row
work: {flops: 2 * B * L * D * D}
reference:
  torch: |
    auto scale = x.abs().max().clamp_min(1e-8) / 127;
    auto rounded = (x / scale).round().clamp(-127, 127) * scale;
    return torch::linear(torch::lerp(x, rounded, logits.sigmoid().unsqueeze(-1)), weight, bias);
cases:
  full: {}
  tiny: {B: 2, L: 5, D: 6}
