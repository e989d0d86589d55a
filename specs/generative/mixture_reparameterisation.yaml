description: a sample from a given component of a Gaussian mixture, and its log-density under the whole mixture
origin: PopcornBench level2/44_ReparameterizationTrick
dims:
  B: {default: 256, range: [1, 2048]}
  K: {default: 4, range: [1, 64]} # components
  Z: {default: 64, range: [1, 512]}
dtypes: [f32, f64]
inputs:
  means: [B, K, Z]
  log_variances: {shape: [B, K, Z], init: {normal: [0, 0.5]}}
  logits: {shape: [K], init: {uniform: [-0.5, 0.5]}}
  component: {shape: [B], dtype: i64, init: {integers: [0, K]}}
  noise: [B, Z]
outputs:
  z: [B, Z]
  log_density: [B]
work: {flops: 6 * B * K * Z}
reference:
  torch: |
    auto chosen = component.view({B, 1, 1}).expand({B, 1, Z});
    auto sample = means.gather(1, chosen) + (log_variances.gather(1, chosen) / 2).exp() * noise.unsqueeze(1);
    auto terms = (sample - means).square() / log_variances.exp() + log_variances + std::log(2 * M_PI);
    return {sample.squeeze(1), (logits.log_softmax(0) - terms.sum(-1) / 2).logsumexp(1)};
cases:
  full: {}
  tiny: {B: 5, K: 3, Z: 4}
