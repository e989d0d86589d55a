description: one step of expectation and maximisation for a Gaussian mixture, and the log-likelihood before it
origin: PopcornBench level3/10_GaussianMixtureModelEM
dims:
  N: {default: 2048, range: [1, 16384]} # points
  D: {default: 8, range: [1, 64]}
  K: {default: 5, range: [1, 64]} # components
dtypes: [f32, f64]
inputs:
  x: [N, D]
  means: [K, D]
  covariances: {shape: [K, D, D], init: {normal: [0, 0.2]}}
  log_shares: {shape: [K], init: {uniform: [-0.5, 0.5]}}
prepare:
  torch: |
    covariances.copy_(covariances.matmul(covariances.mT()) + torch::eye(D, x.options()));
outputs:
  new_means: [K, D]
  new_covariances: [K, D, D]
  new_log_shares: [K]
  log_likelihood: []
work: {flops: 2 * N * K * D * D}
reference:
  torch: |
    auto factor = torch::linalg_cholesky(covariances);
    auto distance = torch::linalg_solve_triangular(factor, (x - means.unsqueeze(1)).mT(), false).square().sum(1);
    auto constant = log_shares.log_softmax(0) - factor.diagonal(0, 1, 2).log().sum(1) - D * std::log(2 * M_PI) / 2;
    auto joint = constant.unsqueeze(1) - distance / 2;
    auto belongs = joint.softmax(0);
    auto counts = belongs.sum(1, true).clamp_min(1e-8);
    auto centres = belongs.matmul(x) / counts;
    auto apart = x - centres.unsqueeze(1);
    auto spread =
        (apart * belongs.unsqueeze(2)).mT().matmul(apart) / counts.unsqueeze(2) + 1e-4 * torch::eye(D, x.options());
    return {centres, spread, (counts.squeeze(1) / N).log(), joint.logsumexp(0).sum()};
cases:
  full: {}
  tiny: {N: 19, D: 3, K: 2}
