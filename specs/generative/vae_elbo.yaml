description: a variational autoencoder's evidence bound from one sample, with its two terms
origin: PopcornBench level2/41_VariationalELBO
dims:
  B: {default: 128, range: [1, 1024]}
  D: {default: 784, range: [1, 8192]}
  M: {default: 256, range: [1, 2048]} # the hidden width
  Z: {default: 32, range: [1, 256]} # the latent's size
dtypes: [f32, f64]
inputs:
  x: {shape: [B, D], init: {uniform: [0, 1]}}
  encoder_weight: {shape: [M, D], init: fan_in}
  encoder_bias: {shape: [M], init: {fan_in: D}}
  latent_weight: {shape: [2 * Z, M], init: fan_in} # the mean, then the variance's logarithm
  latent_bias: {shape: [2 * Z], init: {fan_in: M}}
  decoder_weight1: {shape: [M, Z], init: fan_in}
  decoder_bias1: {shape: [M], init: {fan_in: Z}}
  decoder_weight2: {shape: [D, M], init: fan_in}
  decoder_bias2: {shape: [D], init: {fan_in: M}}
  noise: [B, Z]
outputs:
  elbo: [B]
  reconstruction: [B]
  divergence: [B]
work: {flops: 2 * B * M * (2 * D + 3 * Z)}
reference:
  torch: |
    auto latent =
        torch::linear(torch::linear(x, encoder_weight, encoder_bias).relu(), latent_weight, latent_bias).chunk(2, -1);
    auto mean = latent[0], log_variance = latent[1];
    auto hidden = torch::linear(mean + (log_variance / 2).exp() * noise, decoder_weight1, decoder_bias1).relu();
    auto logits = torch::linear(hidden, decoder_weight2, decoder_bias2);
    auto loss = (torch::softplus(logits) - x * logits).sum(-1);
    auto kl = (mean.square() + log_variance.expm1() - log_variance).sum(-1) / 2;
    return {-(loss + kl), loss, kl};
cases:
  full: {}
  tiny: {B: 3, D: 7, M: 5, Z: 3}
