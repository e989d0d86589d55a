description: a causal filter as long as the signal, for each channel
origin: PopcornBench level1/7_Conv1d_FFT
dims:
  B: {default: 16, range: [1, 128]}
  C: {default: 256, range: [1, 2048]} # channels
  L: {default: 8192, range: [1, 65536]}
dtypes: [f32, f64]
inputs:
  x: [B, C, L]
  filter: [C, L]
outputs:
  y: [B, C, L]
work: {flops: 10 * B * C * L * log2(2 * L)}
reference:
  torch: |
    auto spectrum = torch::fft_rfft(x, 2 * L) * torch::fft_rfft(filter, 2 * L);
    return torch::fft_irfft(spectrum, 2 * L).narrow(-1, 0, L);
cases:
  full: {}
  tiny: {B: 2, C: 3, L: 24}
