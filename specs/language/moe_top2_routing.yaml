description: each token's two best experts, the earlier of equals first, as pairs of an index and a softmax weight
origin: PopcornBench level2/8_DeepSeekMoEGroundedTop2Routing
dims:
  N: {default: 4096, range: [1, 32768]} # tokens
  D: {default: 128, range: [1, 1024]}
  E: {default: 16, range: [2, 128]} # experts
dtypes: [f32, f64]
scalars:
  alpha: 0.35
inputs:
  tokens: [N, D]
  logits: [N, E]
  experts: [E, D]
outputs:
  routes: {shape: [N, 2, 2], mismatches: 4} # a near tie may choose the other expert
work: {flops: 2 * N * D * E}
reference:
  torch: |
    auto [scores, chosen] = torch::addmm(logits, tokens, experts.t(), 1, alpha).topk(2);
    return torch::stack({chosen.to(scores.dtype()), scores.softmax(-1)}, -1);
cases:
  full: {}
  tiny: {N: 19, D: 6, E: 5}
