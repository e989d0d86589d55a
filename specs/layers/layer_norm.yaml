description: give each row a mean of 0 and a variance of 1, then scale and shift each column
dims:
  M: {default: 8192, range: [1, 65536]} # tokens
  D: {default: 4096, range: [1, 32768]}
dtypes: [bf16, f16, f32, f64]
scalars:
  eps: 1e-5
inputs:
  x: {shape: [M, D], init: {normal: [0.5, 1]}}
  weight: {shape: [D], init: {uniform: [0.5, 1.5]}}
  bias: {shape: [D], init: {uniform: [-0.5, 0.5]}}
outputs:
  y: [M, D]
work: {flops: 7 * M * D}
reference:
  torch: |
    return torch::layer_norm(x, {D}, weight, bias, eps);
cases:
  full: {}
  tiny: {M: 5, D: 37}
