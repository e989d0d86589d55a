description: a long causal filter that an MLP makes from the position, with two filtered gates, between projections
origin: PopcornBench level3/6_HyenaOperator
dims:
  B: {default: 16, range: [1, 128]}
  L: {default: 8192, range: [2, 65536]}
  D: {default: 256, range: [1, 2048]}
  M: {default: 64, range: [1, 512]} # the MLP's width
dtypes: [f32, f64]
inputs:
  x: [B, L, D]
  in_weight: {shape: [3 * D, D], init: fan_in}
  in_bias: {shape: [3 * D], init: {fan_in: D}}
  gate_weight: {shape: [2 * D, 1, 3], init: fan_in}
  gate_bias: {shape: [2 * D], init: {fan_in: 3}}
  filter_weight1: {shape: [M, 1], init: fan_in}
  filter_bias1: {shape: [M], init: {fan_in: 1}}
  filter_weight2: {shape: [D, M], init: fan_in}
  filter_bias2: {shape: [D], init: {fan_in: M}}
  out_weight: {shape: [D, D], init: fan_in}
  out_bias: {shape: [D], init: {fan_in: D}}
outputs:
  y: [B, L, D]
work: {flops: B * L * D * (8 * D + 10 * log2(2 * L))}
reference:
  torch: |
    auto projected = torch::linear(x, in_weight, in_bias).mT();
    auto gates = torch::conv1d(projected.narrow(1, D, 2 * D), gate_weight, gate_bias, 1, 1, 1, 2 * D).chunk(2, 1);
    auto hidden =
        torch::silu(torch::linear(torch::linspace(0, 1, L, x.options()).unsqueeze(1), filter_weight1, filter_bias1));
    auto filter = torch::linear(hidden, filter_weight2, filter_bias2).t();
    auto spectrum = torch::fft_rfft(projected.narrow(1, 0, D), 2 * L) * torch::fft_rfft(filter, 2 * L);
    auto gated = torch::fft_irfft(spectrum, 2 * L).narrow(-1, 0, L) * gates[0] * gates[1];
    return torch::linear(gated.mT(), out_weight, out_bias);
cases:
  full: {}
  tiny: {B: 2, L: 12, D: 3, M: 5}
