description: a linear layer on each atom, added into its cell of a grid around the atoms' centre
origin: PopcornBench level1/24_VoxelGridPooling
dims:
  B: {default: 4, range: [1, 64]}
  N: {default: 256, range: [1, 2048]} # atoms
  C: {default: 32, range: [1, 256]} # features
  G: {default: 32, range: [1, 128]} # cells along a side
dtypes: [f32, f64]
scalars:
  cell_size: 1
inputs:
  positions: {shape: [B, N, 3], init: {normal: [0, 5]}}
  features: [B, N, C]
  weight: {shape: [C, C], init: fan_in}
  bias: {shape: [C], init: {fan_in: C}}
outputs:
  grid: {shape: [B, C, G, G, G], mismatches: 2 * C} # an atom on a wall may fall in either cell
work: {flops: 2 * B * N * C * C}
reference:
  torch: |
    auto cells = ((positions - positions.mean(1, true)) / cell_size + G / 2.0).to(torch::kLong).clamp(0, G - 1);
    auto cell = (cells.select(2, 0) * G + cells.select(2, 1)) * G + cells.select(2, 2);
    auto sums = torch::zeros({B, C, G * G * G}, features.options());
    sums.scatter_add_(2, cell.unsqueeze(1).expand({B, C, N}), torch::linear(features, weight, bias).mT());
    return sums.view({B, C, G, G, G});
cases:
  full: {}
  tiny: {B: 2, N: 9, C: 3, G: 4, cell_size: 4}
