description: leapfrog steps on a standard Gaussian, and a Metropolis test of the energy
origin: PopcornBench level2/16_HamiltonianMonteCarloStep
dims:
  B: {default: 2048, range: [1, 16384]} # chains
  D: {default: 64, range: [1, 512]}
  STEPS: {default: 10, range: [1, 128]}
dtypes: [f32, f64]
scalars:
  step: {default: 0.1, range: [0.05, 1]}
inputs:
  x: [B, D]
  momentum: [B, D]
  chance: {shape: [B], init: {uniform: [0, 1]}}
outputs:
  moved: {shape: [B, D], mismatches: D} # a chain on the threshold may go either way
  accepted: {shape: [B], dtype: bool, mismatches: 1}
work: {flops: B * D * (4 * STEPS + 8)}
reference:
  torch: |
    auto q = x, p = momentum - step / 2 * x;
    for (int64_t i = 1; i <= STEPS; ++i) {
      q = q + step * p;
      p = p - (i < STEPS ? step : step / 2) * q;
    }
    auto gain = (x.square() + momentum.square() - q.square() - p.square()).sum(-1) / 2;
    auto accepts = chance.clamp_min(1e-10).log() < gain;
    return {torch::where(accepts.unsqueeze(1), q, x), accepts};
cases:
  full: {}
  tiny: {B: 19, D: 5, STEPS: 3, step: 0.9}
