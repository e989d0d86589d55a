description: copy row 0 to all the other rows, in the columns that a mask picks
origin: PopcornBench level1/30_broadcast_masked_from_row0
dims:
  B: {default: 18, range: [1, 256]}
  D: {default: 44, range: [1, 512]}
dtypes: [f32, f64]
inputs:
  x: [B, D]
  mask: {shape: [D], dtype: bool}
outputs:
  y: [B, D]
work: {bytes: B * D * sizeof(T)}
reference:
  torch: |
    return torch::where(mask, x[0], x);
cases:
  full: {}
  tiny: {B: 3, D: 7}
