// A corpus of wrong kernels. None may pass, and each must be diagnosed as what it is and as nothing else.
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

struct Mistake {
  const char* code;   ///< changes `value`, which is right and about to be stored at `at`, or `b`, `i` and `j`
  const char* cause;  ///< the leading finding, if the mistake has one
  const char* place;
  const char* words;  ///< in the report
};

constexpr auto mistakes = std::to_array<Mistake>({
    {"if (at >= count / 1000 * 1000) return;", "never_written", "tail", "the last 216 elements"},
    {"if (j >= 32) return;", "never_written", "tail", "last 16 of axis 2 (N), from index 32"},
    {"if (at == 0) return;", "never_written", "head", "the first element"},
    {"value += fabsf(out[at]);", "unset_memory", "everywhere", "reads 'out' before writing there"},
    {"if (b == 2) value = sqrtf(-1 - value * value);", "nan", "batch_entry", "entry 2 of axis 0 (B)"},
    {"if (x[at] > 1) value /= 0.0f;", "infinite", "", "overflow"},
    {"if (j % 16 == 15) value = 0;", "zero", "tile_edge", "last index of tiles of 16 along axis 2"},
    {"if (j == 7) value = x[at] * y[at];", "", "component", "index 7 of axis 2"},
    {"value = -value;", "negated", "everywhere", "negated"},
    {"value /= n;", "scaled", "everywhere", "1 / 48"},
    {"value += 0.5f;", "offset", "everywhere", "plus 0.5"},
    {"value = right(b, j, i);", "transposed", "", "transposed"},
    {"value = right(b, i, n - 1 - j);", "permuted", "", "reversed along axis 2"},
    {"value = right(b ^ 1, i, j);", "permuted", "", "[1, 0, 3, 2]"},
    {"value = right(b, i, j * 5 % n);", "permuted", "", "another order"},
    {"value = right(0, i, j);", "repeated", "batch_entry", "only entry 0"},
    {"value = right(b, i, min(j + 1, n - 1));", "shifted", "", "i + 1"},
    {"value = right(b, max(i - 2, 0), j);", "shifted", "", "along axis 1 (N)"},
    {"value += (1 - a) * x[at];", "scalar_ignored", "", "a ignored, as if it were 1"},
    {"value += (a * a - a) * x[at];", "scalar_altered", "", "a squared"},
    {"value += a * (x[(b * n + j) * n + i] - x[at]);", "input_transposed", "", "x transposed"},
    {"value -= 2 * a * x[at];", "scalar_altered", "", "also matches the reference with x negated"},
    {"if (j % 3 == 1) value -= 2 * w[b * 3 + 1] * y[at];", "input_negated", "", "w's second component negated"},
    {"value += (w[b * 3 + (j + 1) % 3] - w[b * 3 + j % 3]) * y[at];", "input_reordered", "", "order [1, 2, 0]"},
    {"value += (w[j % 3] - w[b * 3 + j % 3]) * y[at];", "input_repeated", "batch_entry", "w read from its first entry"},
    {"value = a * x[at] + y[at];", "input_ignored", "", "w ignored, as if it were 1"},
    {"value = a * y[at] + w[b * 3 + j % 3] * x[at];", "inputs_swapped", "", "x and y swapped"},
    {"value = a * tf32(x[at]) + tf32(w[b * 3 + j % 3]) * tf32(y[at]);", "rounding", "small", "TF32"},
    {"value = sinf(50 * value);", "", "gross", "as large as the values"},
    {"if (kept[at] == 0) kept[at] = value; value = kept[at];", "stale", "", "__device__"},
    {"if (blockIdx.x % 2 == threadIdx.x / 128) for (const auto t = clock64(); clock64() - t < 20000;) {}"
     "staged[255 - threadIdx.x] = right_at(at + 255 - 2 * threadIdx.x) + 1; value = staged[threadIdx.x] - 1;",
     "race", "", ""},
});

/// One kernel holds them all, so that it is compiled once. MISTAKE = -1 is right.
std::string corpus_spec() {
  std::string cases;
  for (size_t i = 0; i < mistakes.size(); ++i)
    cases += kiln::format("if (mistake == {}) {{ {} }} ", i, mistakes.at(i).code);
  return R"yaml(dims: {B: 4, N: 48}
scalars: {a: 2.5}
inputs: {x: [B, N, N], y: [B, N, N], w: [B, 3]}
outputs: {out: [B, N, N]}
reference: {steps: [{map: "out(b, i, j)", code: "return a * x(b, i, j) + w(b, j % 3) * y(b, i, j);"}]}
variants:
  mine:
    params: {MISTAKE: -1}
    steps:
      - kernel: k
        grid: [B * N * N / 256]
        block: [256]
        args: [a, x, y, w, out, N, B * N * N, MISTAKE]
        code: |
          __device__ float kept[4 * 48 * 48];
          __device__ float tf32(float v) { return __uint_as_float((__float_as_uint(v) + 0x1000) & ~0x1fffu); }
          __global__ void k(float a, const float* x, const float* y, const float* w, float* out, int n, int count, int mistake) {
            __shared__ volatile float staged[256];
            const auto right_at = [&](int at) { return a * x[at] + w[at / (n * n) * 3 + at % n % 3] * y[at]; };
            const auto right = [&](int b, int i, int j) { return right_at((b * n + i) * n + j); };
            const int at = blockIdx.x * 256 + threadIdx.x, b = at / (n * n), i = at / n % n, j = at % n;
            float value = right(b, i, j);
            )yaml" +
         cases + "out[at] = value; }\n";
}

DEVICE_TEST_CASE("no kernel of the corpus passes, and each is diagnosed") {
  const Sandbox box(device);
  box.write("spec.yaml", corpus_spec());
  REQUIRE(box.run("spec.yaml").verdict() == "ok");
  for (size_t i = 0; i < mistakes.size(); ++i) {
    const Mistake& mistake = mistakes.at(i);
    const Outcome outcome = box.run(kiln::format("spec.yaml --seed 7 --sample-time 0.001 -DMISTAKE={}", i));
    INFO(std::string(mistake.code), " gave", outcome.findings());
    CHECK(outcome["status"] == "wrong_result");
    const std::string cause =
        outcome["diagnosis/0/findings/0/is_cause"] == "true" ? outcome["diagnosis/0/findings/0/kind"] : "";
    // A GPU may lose a race in the same way every time.
    if (std::string_view(mistake.cause) == "race") {
      if (device == "host") CHECK(cause == "race");
      continue;
    }
    CHECK(cause == mistake.cause);
    CHECK_HAS(outcome.findings(), kiln::format(" {}", mistake.place));
    CHECK_HAS(outcome.output, mistake.words);
  }
}

TEST_CASE("a clamp that is one short is not called missing, nor a gross error ill-conditioned") {
  const auto run = [](const char* dtype, const char* reference, const char* variant) {
    return Sandbox().run_spec(kiln::format(R"yaml(inputs: {{x: [4096]}}
outputs: {{y: {{shape: [4096], dtype: {}}}}}
reference: {{steps: [{{map: y(i), code: "return {};"}}]}}
variants: {{v: {{steps: [{{map: y(i), code: "return {};"}}]}}}})yaml",
                                           dtype, reference, variant),
                              "--seed 1");
  };
  const char* clamped = "max(-128, min(127, int(x(i)) * 100))";
  CHECK_HAS(run("i8", clamped, "int(x(i)) * 100").output, "they are not clamped");
  const Outcome early = run("i8", clamped, "max(-127, min(127, int(x(i)) * 100))");
  CHECK(early["status"] == "wrong_result");
  CHECK_FALSE(contains(early.output, "not clamped"));
  const Outcome gross = run("bf16", "x(i) * x(i) * x(i)", "x(i) * x(i)");
  CHECK(gross["status"] == "wrong_result");
  CHECK_FALSE(contains(gross.output, "ill-conditioned"));
}

DEVICE_TEST_CASE("the transposed rotation is named in the first round") {
  const Outcome outcome = Sandbox(device).run("@examples/pose_transposed.yaml");
  CHECK_HAS(outcome.verdict(), "it matches the reference with quat's first component negated");
  CHECK(outcome.number("diagnosis/0/elements") == 8 * 512 * 3);
  CHECK(outcome["diagnosis/0/wrong_elements"] == outcome["outputs/out/wrong_elements"]);
  CHECK(std::abs(outcome.number("diagnosis/0/worst/0/got") - outcome.number("diagnosis/0/worst/0/expected")) > 0.1);
  CHECK(outcome.number("diagnosis/0/worst/3/index/2") < 3);
}

DEVICE_TEST_CASE("zeros do not pass for a wide softmax, whatever its bound") {
  const Sandbox box(device);
  const std::string zeros = "variants: {zeros: {steps: [{fill: {tensor: y, value: 0}}]}}\n";
  std::string by_default = read_file(source_path("specs/softmax.yaml"));
  by_default = replace_all(by_default.substr(0, by_default.find("variants:")),
                           ", atol: {f32: 1e-30, f16: 6e-8, bf16: 1e-30}", "");
  for (const std::string& problem : {std::string("problem: softmax\n"), by_default}) {
    const Outcome outcome = box.run_spec(problem + zeros, "-DM=2 -DN=50257 --dtype bf16");
    CHECK(outcome["status"] == "wrong_result");
    CHECK(outcome["diagnosis/0/findings/0/kind"] == "zero");
  }
}

}  // namespace
}  // namespace kiln::test
