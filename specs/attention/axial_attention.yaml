description: attention along the rows of a grid and then along its columns, each after layer norm and with a residual
origin: PopcornBench level2/45_AxialAttention
dims:
  B: {default: 4, range: [1, 64]}
  M: {default: 32, range: [1, 256]} # rows
  N: {default: 32, range: [1, 256]} # columns
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 16, range: [2, 128]}
  C: H * D
dtypes: [f32, f64]
inputs:
  x: [B, M, N, C]
  norm_weight: {shape: [2, C], init: {uniform: [0.5, 1.5]}} # of the rows, then of the columns
  norm_bias: {shape: [2, C], init: {uniform: [-0.5, 0.5]}}
  qkv_weight: {shape: [2, 3 * C, C], init: {fan_in: C}}
  out_weight: {shape: [2, C, C], init: {fan_in: C}}
  out_bias: {shape: [2, C], init: {fan_in: C}}
outputs:
  y: [B, M, N, C]
work: {flops: 4 * B * M * N * C * (4 * C + M + N)}
reference:
  torch: |
    auto along_rows = [&](torch::Tensor grid, int64_t i) {
      auto qkv = torch::linear(torch::layer_norm(grid, {C}, norm_weight[i], norm_bias[i]), qkv_weight[i]);
      qkv = qkv.unflatten(-1, {3, H, D}).permute({3, 0, 1, 4, 2, 5}).contiguous();
      auto mixed = torch::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]);
      return grid + torch::linear(mixed.transpose(2, 3).flatten(3), out_weight[i], out_bias[i]);
    };
    return along_rows(along_rows(x, 0).transpose(1, 2), 1).transpose(1, 2);
cases:
  full: {}
  tiny: {B: 2, M: 3, N: 5, H: 2, D: 3}
