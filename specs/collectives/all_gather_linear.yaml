description: join the features of all ranks, then a linear layer
origin: PopcornBench level2/47_virtual_all_gather_concat_linear
dims:
  R: {default: 4, range: [1, 64]} # ranks
  B: {default: 12, range: [1, 128]}
  H: {default: 32, range: [1, 256]} # features on a rank
  K: {default: 56, range: [1, 512]} # features out
dtypes: [f32, f64]
inputs:
  x: [R, B, H]
  weight: {shape: [K, R * H], init: fan_in}
  bias: {shape: [K], init: {fan_in: R * H}}
outputs:
  y: [B, K]
work: {flops: 2 * B * R * H * K}
reference:
  torch: |
    return torch::linear(x.transpose(0, 1).flatten(1), weight, bias);
cases:
  full: {}
  tiny: {B: 3, H: 5, K: 7}
