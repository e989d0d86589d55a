description: the largest of each feature among the points within a radius of a query, or 0 if there are none
origin: PopcornBench level2/22_FusedBallQuery3D
dims:
  B: {default: 4, range: [1, 64]}
  N: {default: 512, range: [1, 4096]} # points
  Q: {default: 64, range: [1, 512]} # queries
  C: {default: 32, range: [1, 256]} # features
dtypes: [f32, f64]
scalars:
  radius: 0.12
inputs:
  points: [B, N, 3]
  queries: [B, Q, 3]
  features: [B, N, C]
outputs:
  pooled: {shape: [B, Q, C], mismatches: C} # a point on the sphere may fall either way
work: {flops: 8 * B * Q * N}
reference:
  torch: |
    auto inside = ((queries.unsqueeze(2) - points.unsqueeze(1)).square().sum(-1) <= radius * radius).unsqueeze(-1);
    return torch::where(inside.any(2), torch::where(inside, features.unsqueeze(1), -INFINITY).amax(2), 0);
cases:
  full: {}
  tiny: {B: 2, N: 19, Q: 5, C: 3, radius: 1}
