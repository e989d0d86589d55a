description: a clamped polynomial, whose kernel takes one struct
dims: {N: 10_000}
scalars: {low: -1.5, high: .inf}
inputs: {x: [N]}
outputs: {y: [N]}
reference:
  steps:
    - map: y(i)
      code: return fmin(fmax(1 + 2 * x(i) - x(i) * x(i), low), high);
variants:
  horner:
    steps:
      - kernel: polynomial
        grid: ["ceil_div(N, 256)"]
        block: [256]
        args:
          - {x: {data: x, size: N}, y: y, terms: [-1, 2, 1], limits: [low, high], ends: 1}
        code: |
          enum class Ends { free, clamped };
          struct Span { const float* data; int size; };
          struct Params { Span x; float* y; float terms[3]; float2 limits; Ends ends; };

          __global__ void polynomial(const __grid_constant__ Params p) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i >= p.x.size) return;
            float sum = 0;
            for (const float term : p.terms) sum = sum * p.x.data[i] + term;
            p.y[i] = p.ends == Ends::clamped ? fminf(fmaxf(sum, p.limits.x), p.limits.y) : sum;
          }
