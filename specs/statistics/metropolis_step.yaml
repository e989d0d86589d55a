description: one random-walk Metropolis step of each chain, towards a Gaussian
origin: PopcornBench level2/9_MetropolisHastingsStep
dims:
  B: {default: 4096, range: [1, 32768]} # chains
  D: {default: 64, range: [1, 512]}
dtypes: [f32, f64]
scalars:
  step: {default: 0.1, range: [0.05, 1]}
inputs:
  x: [B, D]
  mean: {shape: [D], init: {uniform: [-0.5, 0.5]}}
  deviation: {shape: [D], init: {uniform: [0.5, 1.5]}}
  noise: [B, D]
  chance: {shape: [B], init: {uniform: [0, 1]}}
outputs:
  moved: {shape: [B, D], mismatches: D} # a chain on the threshold may go either way
  accepted: {shape: [B], dtype: bool, mismatches: 1}
work: {flops: 10 * B * D}
reference:
  torch: |
    auto proposal = x + step * noise;
    auto gain = (((x - mean) / deviation).square() - ((proposal - mean) / deviation).square()).sum(-1) / 2;
    auto accepts = chance.clamp_min(1e-10).log() < gain;
    return {torch::where(accepts.unsqueeze(1), proposal, x), accepts};
cases:
  full: {}
  tiny: {B: 19, D: 5}
