description: move each token to its slot among the rows of its expert
origin: PopcornBench level1/12_DeepSeekMoEDispatchPermute
dims:
  N: {default: 2048, range: [1, 16384]} # tokens
  D: {default: 128, range: [1, 1024]}
  E: {default: 16, range: [1, 128]} # experts
dtypes: [f32, f64]
inputs:
  tokens: [N, D]
  expert: {shape: [N], dtype: i32, init: {integers: [0, E]}}
  slot: {shape: [N], dtype: i32, init: {constant: 0}}
  offsets: {shape: [E + 1], dtype: i32, init: {constant: 0}}
prepare:
  torch: |
    auto chosen = expert.unsqueeze(1) == torch::arange(E, expert.options());
    slot.copy_((chosen.cumsum(0) * chosen).sum(1) - 1);
    offsets.narrow(0, 1, E).copy_(chosen.sum(0).cumsum(0));
outputs:
  rows: [N, D]
work: {bytes: 2 * N * D * sizeof(T) + 8 * N}
reference:
  torch: |
    return torch::empty_like(tokens).index_put_({offsets.index({expert}) + slot}, tokens);
cases:
  full: {}
  tiny: {N: 19, D: 5, E: 3}
