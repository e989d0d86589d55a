description: linear layers on scalars and the lengths of vectors, one of which gates a mix of the vectors
origin: PopcornBench level1/22_SE3InvariantLinear
dims:
  B: {default: 8, range: [1, 64]}
  N: {default: 128, range: [1, 1024]} # atoms
  S: {default: 64, range: [1, 512]} # scalars in
  V: {default: 16, range: [1, 128]} # vectors in
  SO: {default: 64, range: [1, 512]} # scalars out
  VO: {default: 16, range: [1, 128]} # vectors out
dtypes: [f32, f64]
inputs:
  scalars: [B, N, S]
  vectors: [B, N, V, 3]
  mix: {shape: [VO, V], init: fan_in}
  weight: {shape: [SO, S + V], init: fan_in}
  bias: {shape: [SO], init: {fan_in: S + V}}
  gate_weight: {shape: [VO, S + V], init: fan_in}
  gate_bias: {shape: [VO], init: {fan_in: S + V}}
outputs:
  new_scalars: [B, N, SO]
  new_vectors: [B, N, VO, 3]
work: {flops: 2 * B * N * ((S + V) * (SO + VO) + 3 * V * VO)}
reference:
  torch: |
    auto invariants = torch::cat({scalars, vectors.norm(2, -1)}, -1);
    auto gate = torch::linear(invariants, gate_weight, gate_bias).sigmoid().unsqueeze(-1);
    return {torch::linear(invariants, weight, bias), gate * torch::einsum("oi,bnid->bnod", {mix, vectors})};
cases:
  full: {}
  tiny: {B: 2, N: 5, S: 6, V: 4, SO: 5, VO: 3}
