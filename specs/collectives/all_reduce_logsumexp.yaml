description: the logarithm of the sum of exponentials over ranks
origin: PopcornBench level1/29_logsumexp_across_virtual_ranks
dims:
  R: {default: 4, range: [1, 64]} # ranks
  B: {default: 10, range: [1, 128]}
  D: {default: 32, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  x: [R, B, D]
outputs:
  y: [B, D]
work: {flops: 3 * R * B * D}
reference:
  torch: |
    return x.logsumexp(0);
cases:
  full: {}
  tiny: {B: 3, D: 5}
