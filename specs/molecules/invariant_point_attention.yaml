description: attention that also compares and mixes points, which each residue holds in its own frame
origin: PopcornBench level2/36_InvariantPointAttention
dims:
  B: {default: 2, range: [1, 64]}
  N: {default: 32, range: [1, 256]} # residues
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 16, range: [2, 128]}
  C: H * D
  P: {default: 32, range: [1, 256]} # features of a pair
  Q: {default: 4, range: [1, 64]} # points in a query or a key
  V: {default: 8, range: [1, 64]} # points in a value
dtypes: [f32, f64]
inputs:
  nodes: [B, N, C]
  pairs: [B, N, N, P]
  origins: [B, N, 3]
  rotations: [B, N, 3, 3]
  head_weights: {shape: [H], init: {uniform: [-0.5, 0.5]}}
  qkv_weight: {shape: [3 * C, C], init: fan_in}
  point_weight: {shape: [3 * H * (2 * Q + V), C], init: fan_in} # of the queries, the keys, then the values
  pair_weight: {shape: [H, P], init: fan_in}
  out_weight: {shape: [C, C + 3 * H * V], init: fan_in}
  out_bias: {shape: [C], init: {fan_in: C + 3 * H * V}}
  norm_weight: {shape: [C], init: {uniform: [0.5, 1.5]}}
  norm_bias: {shape: [C], init: {uniform: [-0.5, 0.5]}}
prepare:
  torch: |
    auto u = rotations.select(2, 0) / rotations.select(2, 0).norm(2, -1, true).clamp_min(1e-30);
    auto v = torch::linalg_cross(u, rotations.select(2, 1));
    v = v / v.norm(2, -1, true).clamp_min(1e-30);
    rotations.copy_(torch::stack({u, v, torch::linalg_cross(u, v)}, 2));
outputs:
  y: [B, N, C]
work: {flops: 2 * B * N * (C * (4 * C + 6 * H * (Q + V)) + N * (2 * C + H * (3 * Q + 3 * V + P)))}
reference:
  torch: |
    auto x = torch::layer_norm(nodes, {C}, norm_weight, norm_bias);
    auto qkv = torch::linear(x, qkv_weight).view({B, N, 3, H, D}).permute({2, 0, 3, 1, 4}).contiguous();
    auto points = (torch::linear(x, point_weight).view({B, N, -1, 3}).matmul(rotations) + origins.unsqueeze(2))
                      .split({H * Q, H * Q, H * V}, 2);
    auto heads = [&](int i) { return points[i].reshape({B, N, H, -1}).transpose(1, 2); };
    auto apart = (heads(0).unsqueeze(3) - heads(1).unsqueeze(2)).square().sum(-1) *
                 torch::softplus(head_weights).view({H, 1, 1});
    auto bias = torch::linear(pairs, pair_weight).permute({0, 3, 1, 2}) - apart / 2;
    auto weights = (qkv[0].matmul(qkv[1].mT()) / std::sqrt(double(D)) + bias).softmax(-1);
    auto mixed_points = weights.matmul(heads(2)).transpose(1, 2).reshape({B, N, H * V, 3});
    auto local = (mixed_points - origins.unsqueeze(2)).matmul(rotations.mT());
    return torch::linear(torch::cat({weights.matmul(qkv[2]).transpose(1, 2).flatten(2), local.flatten(2)}, -1),
                         out_weight, out_bias);
cases:
  full: {}
  tiny: {N: 5, H: 2, D: 3, P: 4, Q: 2, V: 3}
