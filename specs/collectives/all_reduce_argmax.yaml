description: the maximum over ranks, paired with the first rank that has it
origin: PopcornBench level1/32_argmax_tiebreak_smallest_rank
dims:
  R: {default: 4, range: [1, 64]} # ranks
  B: {default: 8, range: [1, 64]}
  C: {default: 28, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  x: [R, B, C]
outputs:
  y: [B, C, 2]
work: {flops: R * B * C}
reference:
  torch: |
    auto [largest, rank] = x.max(0);
    return torch::stack({largest, rank.to(x.dtype())}, -1);
cases:
  full: {}
  tiny: {B: 3, C: 5}
