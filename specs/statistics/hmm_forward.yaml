description: the log-likelihood of each sequence under a hidden Markov model, given unnormalised logarithms
origin: PopcornBench level2/50_HiddenMarkovForward
dims:
  B: {default: 64, range: [1, 512]}
  L: {default: 128, range: [1, 1024]}
  S: {default: 16, range: [1, 128]} # states
  V: {default: 64, range: [2, 512]} # symbols
dtypes: [f32, f64]
inputs:
  symbols: {shape: [B, L], dtype: i64, init: {integers: [0, V]}}
  initial: [S]
  transition: [S, S]
  emission: [S, V]
outputs:
  log_likelihood: [B]
work: {flops: 2 * B * L * S * S}
reference:
  torch: |
    auto moves = transition.log_softmax(-1);
    auto seen = emission.log_softmax(-1).t().index({symbols});
    auto alpha = initial.log_softmax(0) + seen.select(1, 0);
    for (int64_t t = 1; t < L; ++t) alpha = (alpha.unsqueeze(2) + moves).logsumexp(1) + seen.select(1, t);
    return alpha.logsumexp(-1);
cases:
  full: {}
  tiny: {B: 2, L: 6, S: 3, V: 5}
