description: a chain of invertible planar flows, and the logarithm of its Jacobian's determinant
origin: PopcornBench level3/12_NormalizingFlowPlanar
dims:
  B: {default: 1024, range: [1, 8192]}
  D: {default: 32, range: [1, 256]}
  FLOWS: {default: 8, range: [1, 64]}
dtypes: [f32, f64]
inputs:
  z: [B, D]
  w: {shape: [FLOWS, D], init: {normal: [0, 0.3]}}
  u: {shape: [FLOWS, D], init: {normal: [0, 0.3]}}
  b: {shape: [FLOWS], init: {uniform: [-0.5, 0.5]}}
outputs:
  y: [B, D]
  log_determinant: [B]
work: {flops: 4 * FLOWS * B * D}
reference:
  torch: |
    auto overlap = (w * u).sum(1, true);
    auto slope = torch::softplus(overlap) - 1;  // of w along the direction, which keeps each flow invertible
    auto direction = u + (slope - overlap) * w / w.square().sum(1, true);
    auto state = z, total = torch::zeros({B}, z.options());
    for (int64_t i = 0; i < FLOWS; ++i) {
      auto h = ((state * w[i]).sum(1) + b[i]).tanh();
      state = state + h.unsqueeze(1) * direction[i];
      total = total + ((1 + (1 - h.square()) * slope[i]).abs() + 1e-8).log();
    }
    return {state, total};
cases:
  full: {}
  tiny: {B: 7, D: 5, FLOWS: 3}
