description: the sum of GELU over ranks
origin: PopcornBench level2/49_sum_gelu_across_virtual_ranks
dims:
  R: {default: 4, range: [1, 64]} # ranks
  B: {default: 14, range: [1, 128]}
  D: {default: 40, range: [1, 512]}
dtypes: [f32, f64]
inputs:
  x: [R, B, D]
outputs:
  y: [B, D]
work: {flops: 5 * R * B * D}
reference:
  torch: |
    return torch::gelu(x).sum(0);
cases:
  full: {}
  tiny: {B: 3, D: 5}
