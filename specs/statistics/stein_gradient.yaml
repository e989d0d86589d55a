description: a kernel-weighted update of particles towards a standard Gaussian, with the bandwidth from the lower
  median
origin: PopcornBench level2/46_SteinVariationalGradient
dims:
  N: {default: 1024, range: [2, 8192]} # particles
  D: {default: 32, range: [1, 256]}
dtypes: [f32, f64]
inputs:
  particles: [N, D]
outputs:
  update: [N, D]
work: {flops: 4 * N * N * D}
reference:
  torch: |
    auto squared = (particles.unsqueeze(1) - particles).square().sum(-1);
    auto bandwidth = squared.median().clamp_min(1e-5) / std::max(std::log(double(N)), 1.0);
    auto kernel = (squared / (-2 * bandwidth)).exp();
    auto smoothed = kernel.matmul(particles);
    return ((smoothed - particles * kernel.sum(1, true)) / bandwidth - smoothed) / N;
cases:
  full: {}
  tiny: {N: 9, D: 3}
