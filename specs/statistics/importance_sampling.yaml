description: the mean of a Gaussian mixture from samples of one Gaussian, and the effective number of samples
origin: PopcornBench level1/26_ImportanceSampling
dims:
  N: {default: 4096, range: [1, 32768]} # samples
  D: {default: 16, range: [1, 128]}
  K: {default: 3, range: [1, 64]} # components
dtypes: [f32, f64]
inputs:
  samples: {shape: [N, D], init: {normal: [0, 3]}}
  shares: {shape: [K], init: {uniform: [0.1, 1]}}
  means: {shape: [K, D], init: {normal: [0, 2]}}
  deviations: {shape: [K, D], init: {uniform: [0.5, 1.5]}}
  proposal_mean: {shape: [D], init: {uniform: [-0.5, 0.5]}}
  proposal_deviation: {shape: [D], init: {uniform: [2.5, 3.5]}}
outputs:
  mean: [D]
  effective_size: []
work: {flops: 4 * N * D * (K + 1)}
reference:
  torch: |
    auto log_density = [](torch::Tensor x, torch::Tensor centre, torch::Tensor deviation) {
      return (((x - centre) / deviation).square() * -0.5 - deviation.log()).sum(-1);
    };
    auto target = (log_density(samples.unsqueeze(1), means, deviations) + shares.log()).logsumexp(-1);
    auto weights = (target - log_density(samples, proposal_mean, proposal_deviation)).softmax(0);
    return {(weights.unsqueeze(1) * samples).sum(0), weights.square().sum().reciprocal()};
cases:
  full: {}
  tiny: {N: 19, D: 3}
