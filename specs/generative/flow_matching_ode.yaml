description: Euler steps from time 0 to 1, with an MLP's velocity at the middle time of each
origin: PopcornBench level3/5_FlowMatchingProbabilityFlowODE
dims:
  B: {default: 8, range: [1, 64]}
  D: {default: 64, range: [1, 512]}
  M: 4 * D
  STEPS: {default: 32, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  x: [B, D]
  weight1: {shape: [M, D + 1], init: fan_in}
  bias1: {shape: [M], init: {fan_in: D + 1}}
  weight2: {shape: [M, M], init: fan_in}
  bias2: {shape: [M], init: {fan_in: M}}
  weight3: {shape: [D, M], init: fan_in}
  bias3: {shape: [D], init: {fan_in: M}}
outputs:
  y: [B, D]
work: {flops: 2 * STEPS * B * M * (2 * D + M)}
reference:
  torch: |
    auto state = x;
    for (int64_t i = 0; i < STEPS; ++i) {
      auto h = torch::silu(torch::linear(torch::constant_pad_nd(state, {0, 1}, (i + 0.5) / STEPS), weight1, bias1));
      state = state + torch::linear(torch::silu(torch::linear(h, weight2, bias2)), weight3, bias3) / STEPS;
    }
    return state;
cases:
  full: {}
  tiny: {B: 3, D: 4, STEPS: 3}
