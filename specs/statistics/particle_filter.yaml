description: move particles by a linear model, weigh them by an observation, and resample them systematically
origin: PopcornBench level2/48_ParticleFilter
dims:
  B: {default: 16, range: [1, 128]}
  P: {default: 1024, range: [1, 8192]} # particles
  D: {default: 4, range: [1, 64]} # the state's size
  M: {default: 2, range: [1, 64]} # an observation's size
dtypes: [f32, f64]
scalars:
  process_noise: 0.1
  sensor_noise: 0.5
inputs:
  particles: [B, P, D]
  log_weights: {shape: [B, P], init: {uniform: [-0.5, 0.5]}}
  observation: [B, M]
  transition: {shape: [D, D], init: {normal: [0, 0.5]}}
  sensor: {shape: [M, D], init: {normal: [0, 0.5]}}
  noise: [B, P, D]
  offset: {shape: [B, 1], init: {uniform: [0, 1]}}
outputs:
  resampled: {shape: [B, P, D], mismatches: 0.005} # a draw on the border of two particles may take either
  new_log_weights: [B, P]
work: {flops: 2 * B * P * D * (D + M)}
reference:
  torch: |
    auto moved = torch::linear(particles, transition) + process_noise * noise;
    auto misfit = (observation.unsqueeze(1) - torch::linear(moved, sensor)).square().sum(-1);
    auto weights = (log_weights - misfit / (2 * sensor_noise * sensor_noise)).softmax(1);
    auto picks =
        torch::searchsorted(weights.cumsum(1), (torch::arange(P, offset.options()) + offset) / P).clamp_max(P - 1);
    return {moved.gather(1, picks.unsqueeze(2).expand({B, P, D})), torch::full_like(log_weights, -std::log(double(P)))};
cases:
  full: {}
  tiny: {B: 2, P: 19}
