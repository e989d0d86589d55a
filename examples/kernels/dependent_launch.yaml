description: y = x^2 reversed, plus w, where the second kernel starts before the first has ended; for sm_90
dims: {N: 10_000}
inputs: {x: [N], w: [N]}
outputs: {y: [N]}
reference:
  steps:
    - map: y(i)
      code: return x(N - 1 - i) * x(N - 1 - i) + w(i);
variants:
  overlapped:
    temps: {squares: [N]}
    steps:
      - kernel: square
        grid: ["ceil_div(N, 256)"]
        block: [256]
        args: [x, squares, N]
        code: |
          __global__ void square(const float* x, float* squares, int n) {
            cudaTriggerProgrammaticLaunchCompletion();
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) squares[i] = x[i] * x[i];
          }
      - kernel: add_reversed
        dependent: true
        grid: ["ceil_div(N, 256)"]
        block: [256]
        args: [squares, w, y, N]
        code: |
          __global__ void add_reversed(const float* squares, const float* w, float* y, int n) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            const float own = i < n ? w[i] : 0;  // needs nothing from the kernel before
            cudaGridDependencySynchronize();
            if (i < n) y[i] = squares[n - 1 - i] + own;
          }
