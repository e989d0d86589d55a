description: divide each row by its root mean square, and scale each column
dims:
  M: {default: 8192, range: [1, 65536]} # tokens
  D: {default: 4096, range: [1, 32768]}
dtypes: [bf16, f16, f32, f64]
scalars:
  eps: 1e-5
inputs:
  x: [M, D]
  weight: {shape: [D], init: {uniform: [0.5, 1.5]}}
outputs:
  y: [M, D]
work: {flops: 4 * M * D}
reference:
  torch: |
    return torch::rms_norm(x, {D}, weight, eps);
cases:
  full: {}
  tiny: {M: 5, D: 37}
