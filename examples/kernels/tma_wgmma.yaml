description: c = a b^T with tensor maps and wgmma, for sm_90
dims: {M: 100, N: 20, K: 150}
dtypes: [f16]
inputs: # a tensor map needs rows that are a multiple of 16 bytes apart
  a: {shape: [M, K], strides: ["round_up(K, 8)", 1]}
  b: {shape: [N, K], strides: ["round_up(K, 8)", 1]}
outputs:
  c: {shape: [M, N], dtype: f32}
work: {flops: 2 * M * N * K}
reference:
  steps:
    - gemm: {a: a, b: b, c: c, transpose_b: true}
variants:
  hopper:
    steps:
      - kernel: product
        source: tma_wgmma.cu
        grid: ["ceil_div(N, 8)", "ceil_div(M, 64)"]
        block: [128]
        args:
          - {tensor_map: a, box: [64, 64], swizzle: 128}
          - {tensor_map: b, box: [8, 64], swizzle: 128}
          - c
          - M
          - N
          - K
