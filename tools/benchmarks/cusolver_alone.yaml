# cuSOLVER's Cholesky with nothing around it: the matrices are put back outside the timing, and the other triangle is
# left as it falls. That is no answer to the `cholesky` problem, so it is timed here and not checked.
dims: {B: 2048, N: 16}
outputs:
  a: {shape: [B, N, N], init: {uniform: [0, 1]}}
inputs:
  diagonal: {shape: [], init: {constant: N}}
prepare:
  steps:
    - map: a(b, i, j)
      code: "return a(b, i, j) + (i == j ? diagonal() : 0);"
variants:
  lower:
    steps:
      - cholesky: {a: a}
  upper:
    steps:
      - cholesky: {a: a, upper: true}
