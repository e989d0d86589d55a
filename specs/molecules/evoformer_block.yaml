description: attention along an alignment's rows, its outer product mean into the pairs, and their outgoing triangle
  update
origin: PopcornBench level3/8_EvoformerBlock
dims:
  B: {default: 2, range: [1, 64]}
  S: {default: 8, range: [1, 64]} # sequences
  N: {default: 32, range: [1, 256]} # residues
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 16, range: [2, 128]}
  C: H * D
  P: {default: 64, range: [2, 512]} # features of a pair
  M: {default: 32, range: [1, 256]} # features in the outer product
  E: {default: 32, range: [2, 256]} # features of an edge
dtypes: [f32, f64]
inputs:
  msa: [B, S, N, C]
  pairs: [B, N, N, P]
  row_norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  row_norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  qkv_weight: {shape: [3 * C, C], init: fan_in}
  row_weight: {shape: [C, C], init: fan_in}
  row_bias: {shape: [C], init: {fan_in: C}}
  outer_norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  outer_norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  side_weight: {shape: [2 * M, C], init: fan_in} # the left side, then the right
  side_bias: {shape: [2 * M], init: {fan_in: C}}
  outer_weight: {shape: [P, M * M], init: fan_in}
  outer_bias: {shape: [P], init: {fan_in: M * M}}
  pair_norm_weight: {shape: [P], init: {uniform: [0.5, 1.5]}}
  pair_norm_bias: {shape: [P], init: {uniform: [-0.5, 0.5]}}
  edge_weight: {shape: [4 * E, P], init: fan_in} # the left edge, the right edge, then their gates
  edge_bias: {shape: [4 * E], init: {fan_in: P}}
  update_norm_weight: {shape: [E], init: {uniform: [0.5, 1.5]}}
  update_norm_bias: {shape: [E], init: {uniform: [-0.5, 0.5]}}
  update_weight: {shape: [P, E], init: fan_in}
  update_bias: {shape: [P], init: {fan_in: E}}
  gate_weight: {shape: [P, P], init: fan_in}
  gate_bias: {shape: [P], init: {fan_in: P}}
outputs:
  new_msa: [B, S, N, C]
  new_pairs: [B, N, N, P]
work: {flops: "2 * B * N * (S * C * (4 * C + 2 * N) + N * (M * P * min(S, M) + 5 * E * P + P * P + N * E))"}
reference:
  torch: |
    auto qkv = torch::linear(torch::layer_norm(msa, {C}, row_norm_weight, row_norm_bias), qkv_weight);
    qkv = qkv.view({B, S, N, 3, H, D}).permute({3, 0, 1, 4, 2, 5}).contiguous();
    auto mixed = torch::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]).transpose(2, 3).flatten(3);
    auto m = msa + torch::linear(mixed, row_weight, row_bias);

    auto sides = torch::linear(torch::layer_norm(m, {C}, outer_norm_weight, outer_norm_bias), side_weight, side_bias)
                     .chunk(2, -1);
    auto outer = torch::einsum("bsim,bsjn->bijmn", {sides[0], sides[1]}) / S;
    auto z = pairs + torch::linear(outer.flatten(3), outer_weight, outer_bias);

    auto parts =
        torch::linear(torch::layer_norm(z, {P}, pair_norm_weight, pair_norm_bias), edge_weight, edge_bias).chunk(4, -1);
    auto update = torch::einsum("bike,bjke->bije", {parts[0] * parts[2].sigmoid(), parts[1] * parts[3].sigmoid()});
    update =
        torch::linear(torch::layer_norm(update, {E}, update_norm_weight, update_norm_bias), update_weight, update_bias);
    return {m, z + torch::linear(z, gate_weight, gate_bias).sigmoid() * update};
cases:
  full: {}
  tiny: {S: 3, N: 5, H: 2, D: 3, P: 4, M: 3, E: 4}
