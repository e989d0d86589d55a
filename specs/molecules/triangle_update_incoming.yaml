description: update each pair (i, j) from the gated products of its edges (k, i) and (k, j)
origin: PopcornBench level2/21_TriangularMultiplicativeUpdateIncoming
dims:
  B: {default: 2, range: [1, 64]}
  N: {default: 32, range: [1, 256]} # residues
  C: {default: 64, range: [2, 512]}
  M: {default: 32, range: [2, 256]} # features of an edge
dtypes: [f32, f64]
inputs:
  pairs: [B, N, N, C]
  mask: {shape: [B, N, N], init: {integers: [0, 2]}}
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
  edge_weight: {shape: [4 * M, C], init: fan_in} # the left edge, its gate, the right edge, its gate
  edge_bias: {shape: [4 * M], init: {fan_in: C}}
  out_norm_weight: {shape: [M], init: {uniform: [0.5, 1.5]}}
  out_norm_bias: {shape: [M], init: {uniform: [-0.5, 0.5]}}
  out_weight: {shape: [C, M], init: fan_in}
  out_bias: {shape: [C], init: {fan_in: M}}
  gate_weight: {shape: [C, C], init: fan_in}
  gate_bias: {shape: [C], init: {fan_in: C}}
outputs:
  y: [B, N, N, C]
work: {flops: 2 * B * N * N * (5 * M * C + C * C + N * M)}
reference:
  torch: |
    auto parts =
        torch::linear(torch::layer_norm(pairs, {C}, norm_weight, norm_bias), edge_weight, edge_bias).chunk(4, -1);
    auto edge = [&](int i) { return parts[i] * parts[i + 1].sigmoid() * mask.unsqueeze(-1); };
    auto update =
        torch::layer_norm(torch::einsum("bkim,bkjm->bijm", {edge(0), edge(2)}), {M}, out_norm_weight, out_norm_bias);
    return torch::linear(pairs, gate_weight, gate_bias).sigmoid() * torch::linear(update, out_weight, out_bias);
cases:
  full: {}
  tiny: {N: 5, C: 6, M: 4}
