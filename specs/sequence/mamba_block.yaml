description: RMS norm, a causal filter, a selective scan and a gate, between projections and with a residual
origin: PopcornBench level3/4_MambaBlock
dims:
  B: {default: 16, range: [1, 128]}
  L: {default: 2048, range: [1, 16384]}
  D: {default: 256, range: [2, 2048]}
  E: 2 * D
  N: {default: 16, range: [1, 128]} # states for each channel
  K: {default: 4, range: [1, 64]} # taps
dtypes: [f32, f64]
inputs:
  x: [B, L, D]
  a_log: [E, N]
  skip: {shape: [E], init: {uniform: [0.5, 1.5]}}
  norm_weight: {shape: [D], init: {uniform: [0.5, 1.5]}}
  in_weight: {shape: [2 * E, D], init: fan_in}
  filter_weight: {shape: [E, 1, K], init: fan_in}
  filter_bias: {shape: [E], init: {fan_in: K}}
  b_weight: {shape: [N, E], init: fan_in}
  c_weight: {shape: [N, E], init: fan_in}
  delta_weight: {shape: [E, E], init: fan_in}
  delta_bias: {shape: [E], init: {fan_in: E}}
  out_weight: {shape: [D, E], init: fan_in}
outputs:
  y: [B, L, D]
work: {flops: B * L * E * (6 * D + 2 * E + 10 * N)}
reference:
  torch: |
    auto halves = torch::linear(torch::rms_norm(x, {D}, norm_weight), in_weight).chunk(2, -1);
    auto filtered = torch::conv1d(halves[0].mT(), filter_weight, filter_bias, 1, K - 1, 1, E).narrow(-1, 0, L);
    auto u = torch::silu(filtered).mT().contiguous();
    auto delta = torch::softplus(torch::linear(u, delta_weight, delta_bias)).unsqueeze(-1);
    auto decay = (delta * -a_log.exp()).exp();
    auto states = delta * u.unsqueeze(-1) * torch::linear(u, b_weight).unsqueeze(2);
    for (int64_t t = 1; t < L; ++t) states.select(1, t).add_(decay.select(1, t) * states.select(1, t - 1));
    auto scanned = (states * torch::linear(u, c_weight).unsqueeze(2)).sum(-1) + u * skip;
    return torch::linear(scanned * torch::silu(halves[1]), out_weight) + x;
cases:
  full: {}
  tiny: {B: 2, L: 7, D: 4, N: 3}
