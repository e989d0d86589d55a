// Steps, references and inputs in PyTorch's C++ API.
#include "support/sandbox.hpp"

namespace kiln::test {

DEVICE_TEST_CASE("a torch reference runs in float64, and a torch step in the working precision") {
  const Sandbox box(device);
  const Outcome outcome = box.run_spec(R"(
dims: {M: 5, N: 37}
dtypes: [f16]
scalars: {scale: 0.5}
inputs: {x: [M, N], w: [N, N]}
outputs: {y: [M, N], best: {shape: [M], dtype: i32}}
reference:
  torch: |
    TORCH_CHECK(x.scalar_type() == torch::kDouble && torch::zeros({N}).scalar_type() == T);
    auto y = (x.matmul(w.mT()) * scale).softmax(-1);
    return {y, x.argmax(1)};
baseline: loops
variants:
  loops:
    temps: {e: {shape: [M, N], dtype: f32}}
    steps:
      - map: e(i, j)
        code: "real sum = 0; for (int k = 0; k < N; ++k) sum += x(i, k) * w(j, k); return exp(sum * scale);"
      - {torch: "return e / e.sum(1, true);", returns: [y]}
      - {map: best(i), code: "int at = 0; for (int j = 1; j < N; ++j) if (x(i, j) > x(i, at)) at = j; return at;"}
)");
  CHECK(outcome.verdict() == "ok");
}

TEST_CASE("torch code prepares inputs in place or by assignment") {
  const Sandbox box;
  const Outcome outcome = box.run_spec(R"(
inputs: {a: [3], b: [3], c: [3]}
prepare:
  torch: |
    a.fill_(1);
    b = torch::arange(3) * 2;
    std::swap(a, b);
    c.copy_(a + 10 * b);
outputs: {y: [3]}
reference: {steps: [{map: y(i), code: "return 2 * i + 100 + 10000 * (2 * i + 10);"}]}
variants: {mine: {torch: "return a + 100 * b + 10000 * c;"}}
)");
  CHECK(outcome.verdict() == "ok");
}

TEST_CASE("an input that is returned in another shape keeps its own until then") {
  for (const auto& [input, output, code] : std::to_array<std::array<std::string_view, 3>>({
           {"[2, 1, 7]", "[2, 7, 1]", "return x.transpose(1, 2).contiguous();"},
           {"[2, 7]", "[14]", "return x.view(-1);"},
           {"[14]", "[1, 14]", "TORCH_CHECK(x.dim() == 1); return x.unsqueeze(0);"},
       })) {
    const std::string spec = kiln::format(R"(inputs: {{x: {}}}
outputs: {{y: {}}}
reference: {{torch: "{}"}}
variants:
  mine:
    steps:
      - {{kernel: k, grid: [1], block: [14], args: [x, y],
         code: "__global__ void k(const float* x, float* y) {{ y[threadIdx.x] = x[threadIdx.x]; }}"}}
)",
                                          input, output, code);
    CHECK(Sandbox().run_spec(spec).verdict() == "ok");
  }
}

TEST_CASE("a loop of tensor operations reuses its memory") {
  const Sandbox box;
  const Outcome outcome = box.run_spec(R"(
inputs: {x: [1024]}
outputs: {y: [1024]}
reference: {steps: [{map: y(i), code: "return x(i) + 20;"}]}
variants: {mine: {torch: "for (int i = 0; i < 20; ++i) x = x + 1; return x;"}}
)");
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome.number("peak_memory_bytes") <= 4 * 4096);
}

TEST_CASE("errors in torch code have the spec's line") {
  const Sandbox box;
  const auto verdict = [&](const std::string& line) {
    return box
        .run_spec(
            "inputs: {x: [4, 3]}\noutputs: {y: [4, 3]}\nvariants:\n  mine:\n    torch: |\n      auto z = x * 2;\n     "
            " " +
            line)
        .verdict();
  };
  CHECK(verdict("return z.matmul(x);") == "runtime_error: spec.yaml:7: matmul: it cannot multiply [4, 3] by [4, 3]");
  CHECK_HAS(verdict("return z.no_such_method();"),
            "compile_error: spec.yaml:7: 'class at::Tensor' has no member named 'no_such_method'");
  CHECK_HAS(verdict("return z.t();"), "the code returns the shape [3, 4] for 'y', which is [4, 3]");
}

}  // namespace kiln::test
