description: the outer product of two residues' features, summed over an alignment and divided by the first one's
  count, then a linear layer
origin: PopcornBench level2/25_OuterProductMean
dims:
  B: {default: 2, range: [1, 64]}
  S: {default: 8, range: [1, 64]} # sequences
  N: {default: 32, range: [1, 256]} # residues
  C: {default: 64, range: [2, 512]}
  M: {default: 32, range: [1, 256]} # projected features
  P: {default: 64, range: [1, 512]} # features of a pair
dtypes: [f32, f64]
inputs:
  msa: [B, S, N, C]
  mask: {shape: [B, S, N], init: {integers: [0, 2]}}
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  side_weight: {shape: [2 * M, C], init: fan_in} # the left side, then the right
  side_bias: {shape: [2 * M], init: {fan_in: C}}
  out_weight: {shape: [P, M * M], init: fan_in}
  out_bias: {shape: [P], init: {fan_in: M * M}}
outputs:
  pairs: [B, N, N, P]
work: {flops: "2 * B * N * N * M * P * min(S, M)"}
reference:
  torch: |
    auto x = torch::layer_norm(msa, {C}, norm_weight, norm_bias);
    auto sides = (torch::linear(x, side_weight, side_bias) * mask.unsqueeze(-1)).chunk(2, -1);
    auto outer =
        torch::einsum("bsim,bsjn->bijmn", {sides[0], sides[1]}) / mask.sum(1).clamp_min(1).view({B, N, 1, 1, 1});
    return torch::linear(outer.flatten(3), out_weight, out_bias);
cases:
  full: {}
  tiny: {S: 3, N: 5, C: 6, M: 3, P: 4}
