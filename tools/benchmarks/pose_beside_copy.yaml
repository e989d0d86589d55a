# The floor for pose_transform: a device copy of the points, as the baseline. Run it with --variant fused.
problem: pose_transform
variants:
  copy:
    steps:
      - copy: {from: points, to: out}
baseline: copy
