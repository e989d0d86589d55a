description: from point 0 on, repeatedly pick the first point that is farthest from those picked
origin: PopcornBench level1/13_FarthestPointSampling3D
dims:
  B: {default: 4, range: [1, 64]}
  N: {default: 1024, range: [1, 8192]} # points
  M: {default: 128, range: [1, 1024]} # picks
constraints: [M <= N]
dtypes: [f32, f64]
inputs:
  points: [B, N, 3]
outputs:
  picks: {shape: [B, M], dtype: i64, mismatches: 0.02} # a near tie may swap two picks
work: {flops: 9 * B * N * M}
reference:
  torch: |
    auto picked = torch::zeros({B, M}, points.options().dtype(torch::kLong));
    auto nearest = torch::full({B, N}, INFINITY, points.options());
    for (int64_t i = 1; i < M; ++i) {
      auto last = picked.narrow(1, i - 1, 1);
      auto distances = (points - points.gather(1, last.unsqueeze(2).expand({B, 1, 3}))).square().sum(-1);
      nearest = torch::minimum(nearest, distances).masked_fill(torch::arange(N, last.options()) == last, -1);
      picked.select(1, i).copy_(nearest.argmax(-1));
    }
    return picked;
cases:
  full: {}
  tiny: {B: 2, N: 19, M: 6}
