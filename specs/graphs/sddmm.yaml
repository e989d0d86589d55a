description: the dot product of the features at the two ends of each edge
origin: PopcornBench level1/10_SampledDenseDenseMatmulEdges
dims:
  S: {default: 1024, range: [1, 8192]} # sources
  N: {default: 768, range: [1, 8192]} # targets
  E: {default: 16384, range: [1, 131072]} # edges
  F: {default: 128, range: [1, 1024]} # features
dtypes: [f32, f64]
inputs:
  source: {shape: [E], dtype: i32, init: {integers: [0, S]}}
  target: {shape: [E], dtype: i32, init: {integers: [0, N]}}
  source_features: [S, F]
  target_features: [N, F]
outputs:
  scores: [E]
work: {flops: 2 * E * F}
reference:
  torch: |
    return (source_features.index({source}) * target_features.index({target})).sum(-1);
cases:
  full: {}
  tiny: {S: 7, N: 5, E: 19, F: 6}
