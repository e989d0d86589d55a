description: causal attention in which groups of query heads share a head of keys and values
dims:
  B: {default: 1, range: [1, 64]}
  KV: {default: 8, range: [1, 64]} # heads of keys and values
  GROUP: {default: 4, range: [1, 64]}
  H: KV * GROUP
  L: {default: 2048, range: [1, 16384]}
  D: {default: 128, range: [16, 128], multiple_of: 16}
dtypes: [bf16, f16]
inputs:
  q: [B, H, L, D]
  k: [B, KV, L, D]
  v: {shape: [B, KV, L, D], init: {uniform: [-2, 2]}}
outputs:
  # Tensor cores take the weights rounded to T, which may move a result by that rounding times the largest value.
  y: {shape: [B, H, L, D], atol: {bf16: 2.0 / 256, f16: 2.0 / 2048}}
work: {flops: 2 * B * H * L * (L + 1) * D}
reference:
  torch: |
    return torch::scaled_dot_product_attention(q, k, v, {}, 0, true, {}, true);
variants:
  fused:
    description: one pass over the keys, on tensor cores
    when: arch >= 80
    steps:
      - kernel: causal_attention<T, D>
        source: attention/fused.cu
        grid: [B * H, "ceil_div(L, 64)"]
        block: [128]
        args: [q, k, v, y, L, GROUP]
# `eager` writes the scores to memory, which PyTorch does not, and so would flatter every candidate.
baseline: fused
cases:
  full: {}
  tiny: {KV: 1, GROUP: 2, L: 70, D: 16}
