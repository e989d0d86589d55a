description: how many bits are set in the OR over ranks
origin: PopcornBench level1/31_bitmask_or_popcount
dims:
  R: {default: 4, range: [1, 64]} # ranks
  B: {default: 24, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  x: {shape: [R, B], dtype: i32, init: {integers: [-2147483648, 2147483648]}}
outputs:
  count: [B]
work: {bytes: 4 * R * B + B * sizeof(T)}
reference:
  torch: |
    auto bits = torch::bitwise_right_shift(x.unsqueeze(-1), torch::arange(32, x.options())) & 1;
    return bits.amax(0).sum(-1);
cases:
  full: {}
  tiny: {B: 7}
