description: the loss of each token, from its logits and its label
dims:
  M: {default: 2048, range: [1, 16384]} # tokens
  V: {default: 50257, range: [1, 524288]} # the vocabulary
dtypes: [bf16, f16, f32]
inputs:
  logits: {shape: [M, V], init: {normal: [0, 3]}}
  labels: {shape: [M], dtype: i64, init: {integers: [0, V]}}
outputs:
  loss: {shape: [M], dtype: f32}
work: {flops: 3 * M * V}
reference:
  torch: |
    return logits.to(torch::kFloat).logsumexp(-1) - logits.gather(1, labels.unsqueeze(1)).squeeze(1);
cases:
  full: {}
  tiny: {M: 5, V: 37}
