description: a transpose written with CuTe, which must be installed
dims:
  M: {default: 96, multiple_of: 32}
  N: {default: 160, multiple_of: 32}
inputs: {x: [M, N]}
outputs: {y: [N, M]}
reference:
  steps:
    - map: y(j, i)
      code: return x(i, j);
variants:
  cute:
    steps:
      - {kernel: transpose<T>, source: cute_transpose.cu, grid: [N / 32, M / 32], block: [256], args: [x, y, M, N]}
