description: the sum over ranks of shards that differ in length
origin: PopcornBench level1/25_virtual_reduce_scatter_masked_sum
dims:
  R: {fixed: 4} # ranks
  S: {fixed: 20} # the longest shard
dtypes: [f32, f64]
inputs:
  x: [R, S]
  mask:
    shape: [R, S]
    dtype: bool
    init:
      values:
        - [1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
        - [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0]
        - [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
        - [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0]
outputs:
  y: [S]
work: {flops: R * S}
reference:
  torch: |
    return (x * mask).sum(0);
cases:
  full: {}
  tiny: {}
