version: 1
name: pose_transform
description: rotate each cloud of points by a quaternion, then translate it

dims:
  B: 8 # clouds
  N: 512 # points in each
dtypes: [f32, f64, f16, bf16]

inputs:
  points: [B, N, 3]
  quat: [B, 4] # w, x, y, z
  trans: [B, 3]
outputs:
  out: [B, N, 3]
work:
  flops: 18 * B * N

# p + 2 w (u x p) + 2 u x (u x p), with u the vector part: the same rotation as the variants' matrix, by another road.
reference:
  steps:
    - map: out(b, n, i)
      code: |
        const real length = fmax(hypot(hypot(quat(b, 0), quat(b, 1)), hypot(quat(b, 2), quat(b, 3))), real(1e-8));
        const auto u = [&](long long k) { return quat(b, 1 + k % 3) / length; };
        const auto p = [&](long long k) { return points(b, n, k % 3); };
        const auto cross = [&](long long k) { return u(k + 1) * p(k + 2) - u(k + 2) * p(k + 1); };
        const real twice_crossed = u(i + 1) * cross(i + 2) - u(i + 2) * cross(i + 1);
        return p(i) + 2 * (quat(b, 0) / length * cross(i) + twice_crossed) + trans(b, i);

variants:
  fused:
    description: one pass, in 16-byte vectors
    params: {WARPS: 4}
    tune: {WARPS: [2, 4, 8, 16]}
    steps:
      - kernel: pose_transform<T, WARPS>
        source: pose_transform/fused.cu
        grid: ["ceil_div(B * N, WARPS * 32 * 16 / sizeof(T))"]
        block: [WARPS * 32]
        args: [points, quat, trans, out, B, N]

  library:
    description: rotation matrices, then cuBLAS
    temps:
      R: [B, 3, 3]
    steps:
      - kernel: rotations_and_offsets<T>
        source: pose_transform/library.cu
        grid: ["ceil_div(B * N, 256)"]
        block: [256]
        args: [quat, trans, R, out, B, N]
      - gemm: {a: points, b: R, c: out, transpose_b: true, beta: 1}
baseline: library

cases:
  small: {B: 8, N: 512}
  long: {B: 64, N: 1048576}
  many: {B: 1048576, N: 17}
