description: denoising steps back from a given time, with an MLP that predicts the noise
origin: PopcornBench level3/2_FusedMultiStepDiffusionSolver
dims:
  B: {default: 8, range: [1, 64]}
  D: {default: 64, range: [1, 512]}
  M: 4 * D
  STEPS: {default: 16, range: [1, 128]}
  TIMES: {default: 1000, range: [2, 8192]}
constraints: [STEPS < TIMES]
dtypes: [f32, f64]
inputs:
  x: [B, D]
  start: {shape: [B], dtype: i64, init: {integers: [STEPS, TIMES]}}
  scale: [TIMES]
  noise_scale: [TIMES]
  weight1: {shape: [M, D + 1], init: fan_in}
  bias1: {shape: [M], init: {fan_in: D + 1}}
  weight2: {shape: [M, M], init: fan_in}
  bias2: {shape: [M], init: {fan_in: M}}
  weight3: {shape: [D, M], init: fan_in}
  bias3: {shape: [D], init: {fan_in: M}}
prepare:
  torch: |
    auto betas = torch::linspace(1e-4, 0.02, TIMES, x.options());
    scale.copy_((1 - betas).rsqrt());
    noise_scale.copy_(betas * (1 - (1 - betas).cumprod(0)).rsqrt());
outputs:
  y: [B, D]
work: {flops: 2 * STEPS * B * M * (2 * D + M)}
reference:
  torch: |
    auto state = x;
    for (int64_t i = 0; i < STEPS; ++i) {
      auto time = start.unsqueeze(1) - i;
      auto h = torch::silu(torch::linear(torch::cat({state, time.to(x.dtype()) / TIMES}, 1), weight1, bias1));
      auto noise = torch::linear(torch::silu(torch::linear(h, weight2, bias2)), weight3, bias3);
      state = scale.index({time}) * (state - noise_scale.index({time}) * noise);
    }
    return state;
cases:
  full: {}
  tiny: {B: 3, D: 4, STEPS: 3, TIMES: 20}
