description: 1 where a box meets a triangle in the plane, and 0 where an axis separates them
origin: PopcornBench level1/4_GJKRobotEnvironmentIntersection
dims:
  B: {default: 16, range: [1, 65536]}
dtypes: [f32, f64]
scalars:
  eps: 1e-6
inputs:
  low: {shape: [B, 2], init: {uniform: [-1, 0.5]}}
  high: {shape: [B, 2], init: {uniform: [0.2, 0.8]}} # the box's size, until `prepare` adds `low`
  triangle: {shape: [B, 3, 2], init: {uniform: [-0.8, 0.8]}}
prepare:
  torch: high.add_(low);
outputs:
  hit: [B, 1]
work: {flops: 100 * B}
reference:
  torch: |
    auto edges = triangle.roll(-1, 1) - triangle;
    auto normals = torch::stack({-edges.select(2, 1), edges.select(2, 0)}, 2) / (edges.norm(2, -1, true) + 1e-8);
    auto axes = torch::cat({torch::eye(2, low.options()).expand({B, 2, 2}), normals}, 1);
    auto from_low = axes * low.unsqueeze(1), from_high = axes * high.unsqueeze(1);
    auto corners = (axes.unsqueeze(2) * triangle.unsqueeze(1)).sum(-1);
    auto before = torch::maximum(from_low, from_high).sum(-1) < corners.amin(-1) - eps;
    auto after = corners.amax(-1) < torch::minimum(from_low, from_high).sum(-1) - eps;
    return (~(before | after)).all(-1, true).to(low.dtype());
cases:
  full: {}
  tiny: {}
