description: three linear layers with ReLU between them
origin: PopcornBench level3/11_pipeline_three_stage_mlp
dims:
  B: {default: 16, range: [1, 128]}
  D0: {default: 48, range: [1, 512]}
  D1: {default: 64, range: [1, 512]}
  D2: {default: 40, range: [1, 512]}
  D3: {default: 24, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  x: [B, D0]
  weight1: {shape: [D1, D0], init: fan_in}
  weight2: {shape: [D2, D1], init: fan_in}
  weight3: {shape: [D3, D2], init: fan_in}
outputs:
  y: [B, D3]
work: {flops: 2 * B * (D0 * D1 + D1 * D2 + D2 * D3)}
reference:
  torch: |
    return torch::linear(torch::linear(torch::linear(x, weight1).relu(), weight2).relu(), weight3);
cases:
  full: {}
  tiny: {B: 3, D0: 5, D1: 7, D2: 6, D3: 4}
