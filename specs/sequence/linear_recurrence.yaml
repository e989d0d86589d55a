description: h[t] = a[t] h[t - 1] + b[t], from zero
origin: PopcornBench level1/9_AssociativeScan
dims:
  B: {default: 32, range: [1, 256]}
  L: {default: 4096, range: [1, 32768]}
  D: {default: 256, range: [1, 2048]}
dtypes: [f32, f64]
inputs:
  a: {shape: [B, L, D], init: {uniform: [0, 1]}}
  b: [B, L, D]
outputs:
  h: [B, L, D]
work: {flops: 2 * B * L * D}
reference:
  torch: |
    auto states = torch::empty_like(b);
    states.select(1, 0).copy_(b.select(1, 0));
    for (int64_t t = 1; t < L; ++t)
      states.select(1, t).copy_(a.select(1, t) * states.select(1, t - 1) + b.select(1, t));
    return states;
cases:
  full: {}
  tiny: {B: 2, L: 19, D: 5}
