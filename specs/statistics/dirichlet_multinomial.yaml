description: the log-likelihood of each row of counts, without the multinomial coefficient
origin: PopcornBench level1/28_DirichletMultinomialLogLikelihood
dims:
  B: {default: 512, range: [1, 4096]}
  V: {default: 256, range: [2, 2048]} # categories
dtypes: [f32, f64]
inputs:
  counts: {shape: [B, V], init: {integers: [0, 10]}}
  log_alpha: {shape: [V], init: {uniform: [-0.5, 0.5]}}
outputs:
  log_likelihood: [B]
work: {flops: 3 * B * V}
reference:
  torch: |
    auto alpha = log_alpha.exp();
    auto total = alpha.sum();
    return total.lgamma() - (counts.sum(-1) + total).lgamma() + ((counts + alpha).lgamma() - alpha.lgamma()).sum(-1);
cases:
  full: {}
  tiny: {B: 3, V: 7}
