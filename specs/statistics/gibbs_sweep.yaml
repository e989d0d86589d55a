description: draw each coordinate in turn, given the others, from a Gaussian with a mean of zero
origin: PopcornBench level2/23_GibbsSamplingStep
dims:
  B: {default: 4096, range: [1, 32768]} # chains
  D: {default: 32, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  x: [B, D]
  precision: {shape: [D, D], init: {normal: [0, 0.1]}}
  noise: [B, D]
prepare:
  torch: |
    precision.copy_(precision.matmul(precision.t()) + 2 * torch::eye(D, x.options()));
outputs:
  y: [B, D]
work: {flops: 2 * B * D * D}
reference:
  torch: |
    auto state = x.clone();
    for (int64_t i = 0; i < D; ++i) {
      auto own = precision[i][i];
      state.select(1, i).add_(noise.select(1, i) * own.rsqrt() - (state * precision[i]).sum(1) / own);
    }
    return state;
cases:
  full: {}
  tiny: {B: 7, D: 5}
