description: rotate neighbouring pairs of the new keys, and write keys and values into copies of the caches
origin: PopcornBench level2/26_RoPEKVCacheUpdate
dims:
  B: {default: 2, range: [1, 64]}
  S: {default: 128, range: [1, 1024]} # the cache's length
  U: {default: 16, range: [1, 128]} # new tokens
  H: {default: 4, range: [1, 64]} # heads
  D: {default: 32, range: [2, 256], multiple_of: 2}
constraints: [U <= S]
dtypes: [f32, f64]
inputs:
  k: [B, U, H, D]
  v: [B, U, H, D]
  cosines: [S, D / 2]
  sines: [S, D / 2]
  k_cache: [B, S, H, D]
  v_cache: [B, S, H, D]
  positions: {shape: [B, U], dtype: i32, init: {permutation: S}}
prepare:
  torch: |
    auto angles =
        torch::arange(S, k.options()).unsqueeze(1) * torch::pow(10000, torch::arange(0, D, 2, k.options()) / -D);
    cosines.copy_(angles.cos());
    sines.copy_(angles.sin());
outputs:
  caches: [2, B, S, H, D]
work: {flops: 3 * B * U * H * D}
reference:
  torch: |
    auto c = cosines.index({positions}).unsqueeze(2), s = sines.index({positions}).unsqueeze(2);
    auto even = k.slice(-1, 0, D, 2), odd = k.slice(-1, 1, D, 2);
    auto updated = torch::stack({k_cache, v_cache});
    auto batch = torch::arange(B, positions.options()).unsqueeze(1);
    updated[0].index_put_({batch, positions}, torch::stack({even * c - odd * s, even * s + odd * c}, -1).flatten(-2));
    updated[1].index_put_({batch, positions}, v);
    return updated;
cases:
  full: {}
  tiny: {S: 9, U: 3, H: 2, D: 6}
