description: the mean over ranks
origin: PopcornBench level1/23_virtual_all_reduce_mean
dims:
  R: {default: 4, range: [1, 64]} # ranks
  B: {default: 16, range: [1, 128]}
  D: {default: 48, range: [1, 512]}
dtypes: [f32, f64]
inputs:
  x: [R, B, D]
outputs:
  y: [B, D]
work: {flops: R * B * D}
reference:
  torch: |
    return x.mean(0);
cases:
  full: {}
  tiny: {B: 3, D: 5}
