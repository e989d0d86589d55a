# The floor for a small pose_transform: a kernel that does nothing, as the baseline. Run it with --variant fused.
problem: pose_transform
variants:
  empty:
    steps:
      - kernel: nothing
        code: __global__ void nothing() {}
        grid: [1]
        block: [32]
        args: []
baseline: empty
