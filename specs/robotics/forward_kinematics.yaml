description: the position of each joint of a planar arm, from the angles between its links
origin: PopcornBench level2/42_BatchedForwardKinematics
dims:
  B: {default: 32, range: [1, 65536]}
  J: {default: 7, range: [1, 64]} # joints
dtypes: [f32, f64]
inputs:
  angles: {shape: [B, J], init: {uniform: [-3.14159, 3.14159]}}
  lengths: {shape: [J], init: {uniform: [0.1, 0.2]}}
outputs:
  positions: [B, J, 2]
work: {flops: 7 * B * J}
reference:
  torch: |
    auto heading = angles.cumsum(-1);
    return (torch::stack({heading.cos(), heading.sin()}, -1) * lengths.unsqueeze(1)).cumsum(1);
cases:
  full: {}
  tiny: {B: 3}
