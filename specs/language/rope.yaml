description: rotate the two halves of each query and key by angles that grow with the position
origin: PopcornBench level1/20_RotaryPositionEmbeddingBio
dims:
  B: {default: 4, range: [1, 64]}
  H: {default: 8, range: [1, 64]} # heads
  L: {default: 256, range: [1, 2048]}
  D: {default: 64, range: [2, 512], multiple_of: 2}
dtypes: [f32, f64]
inputs:
  q: [B, H, L, D]
  k: [B, H, L, D]
outputs:
  q_rotated: [B, H, L, D]
  k_rotated: [B, H, L, D]
work: {flops: 6 * B * H * L * D}
reference:
  torch: |
    auto angles =
        torch::arange(L, q.options()).unsqueeze(1) * torch::pow(10000, torch::arange(0, D, 2, q.options()) / -D);
    auto rotate = [&](torch::Tensor x) {
      auto a = x.narrow(-1, 0, D / 2), b = x.narrow(-1, D / 2, D / 2);
      return torch::cat({a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()}, -1);
    };
    return {rotate(q), rotate(k)};
cases:
  full: {}
  tiny: {B: 2, H: 2, L: 7, D: 6}
