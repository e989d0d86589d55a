description: y[b, i] = x[b, order[i]]
origin: PopcornBench level1/27_permutation_all_to_all
dims:
  B: {default: 10, range: [1, 128]}
  N: {default: 36, range: [1, 512]}
dtypes: [f32, f64]
inputs:
  x: [B, N]
  order: {shape: [N], dtype: i64, init: permutation}
outputs:
  y: [B, N]
work: {bytes: 2 * B * N * sizeof(T) + 8 * N}
reference:
  torch: |
    return x.index_select(1, order);
cases:
  full: {}
  tiny: {B: 3, N: 7}
