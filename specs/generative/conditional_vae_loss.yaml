description: a conditional variational autoencoder's loss from one sample, with its two terms
origin: PopcornBench level3/13_ConditionalVAELoss
dims:
  B: {default: 128, range: [1, 1024]}
  D: {default: 256, range: [1, 2048]}
  K: {default: 10, range: [1, 128]} # classes
  M: {default: 128, range: [1, 1024]} # the hidden width
  Z: {default: 32, range: [1, 256]} # the latent's size
dtypes: [f32, f64]
inputs:
  x: [B, D]
  labels: [B, K]
  encoder_weight: {shape: [M, D + K], init: fan_in}
  encoder_bias: {shape: [M], init: {fan_in: D + K}}
  latent_weight: {shape: [2 * Z, M], init: fan_in} # the mean, then the variance's logarithm
  latent_bias: {shape: [2 * Z], init: {fan_in: M}}
  decoder_weight1: {shape: [M, Z + K], init: fan_in}
  decoder_bias1: {shape: [M], init: {fan_in: Z + K}}
  decoder_weight2: {shape: [D, M], init: fan_in}
  decoder_bias2: {shape: [D], init: {fan_in: M}}
  noise: [B, Z]
prepare:
  torch: |
    labels.copy_(torch::one_hot(labels.argmax(1), K));
outputs:
  loss: []
  reconstruction: []
  divergence: []
work: {flops: 2 * B * M * (2 * D + 3 * Z)}
reference:
  torch: |
    auto hidden = torch::linear(torch::cat({x, labels}, 1), encoder_weight, encoder_bias).relu();
    auto latent = torch::linear(hidden, latent_weight, latent_bias).chunk(2, -1);
    auto mean = latent[0], log_variance = latent[1];
    hidden =
        torch::linear(torch::cat({mean + (log_variance / 2).exp() * noise, labels}, 1), decoder_weight1, decoder_bias1)
            .relu();
    auto error = (torch::linear(hidden, decoder_weight2, decoder_bias2) - x).square().sum() / B;
    auto kl = (mean.square() + log_variance.expm1() - log_variance).sum() / (2 * B);
    return {error + kl, error, kl};
cases:
  full: {}
  tiny: {B: 3, D: 7, K: 3, M: 5, Z: 3}
