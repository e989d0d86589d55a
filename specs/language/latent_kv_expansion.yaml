description: project tokens down to a latent, and that up to keys and values
origin: PopcornBench level2/1_DeepSeekMLALoRAExpansion
dims:
  B: {default: 4, range: [1, 64]}
  L: {default: 96, range: [1, 1024]}
  C: {default: 256, range: [1, 2048]}
  R: {default: 48, range: [1, 512]} # the latent's rank
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 32, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  x: [B, L, C]
  down: [C, R]
  up_k: [R, H * D]
  up_v: [R, H * D]
outputs:
  kv: [B, L, 2, H, D]
work: {flops: 2 * B * L * R * (C + 2 * H * D)}
reference:
  torch: |
    auto latent = x.matmul(down);
    return torch::stack({latent.matmul(up_k), latent.matmul(up_v)}, 2).view({B, L, 2, H, D});
cases:
  full: {}
  tiny: {B: 2, L: 5, C: 7, R: 3, H: 2, D: 3}
