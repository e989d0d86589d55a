description: Mamba's state-space recurrence, whose step and matrices depend on the input
origin: PopcornBench level2/30_SelectiveScan_Mamba
dims:
  B: {default: 16, range: [1, 128]}
  L: {default: 2048, range: [1, 16384]}
  D: {default: 256, range: [1, 2048]}
  N: {default: 16, range: [1, 128]} # states for each channel
dtypes: [f32, f64]
inputs:
  x: [B, L, D]
  a_log: [D, N]
  skip: {shape: [D], init: {uniform: [0.5, 1.5]}}
  b_weight: {shape: [N, D], init: fan_in}
  c_weight: {shape: [N, D], init: fan_in}
  delta_weight: {shape: [D, D], init: fan_in}
  delta_bias: {shape: [D], init: {fan_in: D}}
outputs:
  y: [B, L, D]
work: {flops: B * L * D * (2 * D + 10 * N)}
reference:
  torch: |
    auto delta = torch::softplus(torch::linear(x, delta_weight, delta_bias)).unsqueeze(-1);
    auto decay = (delta * -a_log.exp()).exp();
    auto states = delta * x.unsqueeze(-1) * torch::linear(x, b_weight).unsqueeze(2);
    for (int64_t t = 1; t < L; ++t) states.select(1, t).add_(decay.select(1, t) * states.select(1, t - 1));
    return (states * torch::linear(x, c_weight).unsqueeze(2)).sum(-1) + x * skip;
cases:
  full: {}
  tiny: {B: 2, L: 7, D: 5, N: 3}
