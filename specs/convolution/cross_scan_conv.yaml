description: one filter for each channel, run along four orders of an image's pixels and added to it
origin: PopcornBench level3/3_SSM2D_FusedBidirectionalCrossScan
dims:
  B: {default: 4, range: [1, 64]}
  C: {default: 64, range: [1, 512]} # channels
  H: {default: 32, range: [1, 256]}
  W: {default: 32, range: [1, 256]}
  K: {default: 3, range: [1, 64]} # taps
constraints: [K % 2 == 1]
dtypes: [f32, f64]
inputs:
  x: [B, C, H, W]
  weight: {shape: [C, 1, K], init: fan_in}
  bias: {shape: [C], init: {fan_in: K}}
outputs:
  y: [B, C, H, W]
work: {flops: 8 * B * C * H * W * K}
reference:
  torch: |
    auto by_rows = [&](torch::Tensor image) {
      return torch::conv1d(image.flatten(2), weight, bias, 1, K / 2, 1, C).view(image.sizes());
    };
    auto both_ways = [&](torch::Tensor image) { return by_rows(image) + by_rows(image.flip(-1)).flip(-1); };
    return x + both_ways(x) + both_ways(x.mT()).mT();
cases:
  full: {}
  tiny: {B: 2, C: 3, H: 5, W: 7}
