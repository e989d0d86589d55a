description: linear attention whose state has a gate for each channel of the value
origin: PopcornBench level2/24_KimiDeltaAttentionChannelwise
dims:
  B: {default: 2, range: [1, 64]}
  L: {default: 128, range: [1, 1024]}
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 24, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  q: [B, L, H, D]
  k: [B, L, H, D]
  v: [B, L, H, D]
  gate: {shape: [B, L, H, D], init: {uniform: [0, 1]}}
outputs:
  y: [B, L, H, D]
work: {flops: 5 * B * L * H * D * D}
reference:
  torch: |
    auto states = k.unsqueeze(-1) * v.unsqueeze(-2);
    for (int64_t t = 1; t < L; ++t) states.select(1, t).add_(gate.select(1, t).unsqueeze(-2) * states.select(1, t - 1));
    return (q.unsqueeze(-1) * states).sum(-2);
cases:
  full: {}
  tiny: {L: 7, H: 2, D: 5}
