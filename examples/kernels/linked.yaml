description: a kernel that calls a function from another source
dims: {N: 10_000}
inputs: {x: [N]}
outputs: {y: [N]}
reference:
  steps:
    - map: y(i)
      code: return x(i) * (1 + erf(x(i) / sqrt(2.0))) / 2;
variants:
  separate:
    steps:
      - &apply
        kernel: apply
        link: [linked_gelu.cu]
        grid: ["ceil_div(N, 256)"]
        block: [256]
        args: [x, y, N]
        code: |
          extern __device__ float gelu(float x);

          __global__ void apply(const float* x, float* y, int n) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) y[i] = gelu(x[i]);
          }
  inlined:
    description: the linker optimises across the two
    steps:
      - <<: *apply
        options: [-dlto]
