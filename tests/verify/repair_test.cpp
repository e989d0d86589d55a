// `check` finds the edit that makes a wrong kernel pass, with no view into the reference.
#include "support/sandbox.hpp"
#include "verify/repair/kernel_edits.hpp"

namespace kiln::test {
namespace {

constexpr std::string_view centring_spec = R"yaml(dims: {R: 5, C: 40}
inputs: {x: [R, C]}
outputs: {y: [R, C]}
reference: {torch: "return x - x.mean(-1, true);"}
variants: {mine: {steps: [{kernel: k, source: k.cu, grid: ["ceil_div(R, 2)"], block: [64], args: [x, y, R, C]}]}}
)yaml";

constexpr std::string_view centring_kernel = R"(__global__ void k(const float* x, float* y, int rows, int n) {
  const int row = blockIdx.x * 2 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int c = lane; c < n; c += 32) sum += x[row * n + c];
  for (int o = 16; o > 0; o /= 2) sum += __shfl_xor_sync(~0u, sum, o);
  for (int c = lane; c < n; c += 32) y[row * n + c] = x[row * n + c] - sum / n;
}
)";

Outcome check_centring(std::string_view right, std::string_view wrong, const std::string& flags = "") {
  const Sandbox box;
  box.write("spec.yaml", replace_all(std::string(centring_spec), right, wrong));
  box.write("k.cu", replace_all(std::string(centring_kernel), right, wrong));
  return box.ask("check", "spec.yaml --seed 1 --trials 8 " + flags);
}

TEST_CASE("the edit that repairs a kernel is named, with its line") {
  const Outcome outcome = check_centring("o = 16", "o = 8");
  CHECK(outcome["checks/0/failure/diagnosis/0/findings/0/kind"] == "repair");
  CHECK_HAS(outcome.verdict(), "it passes with 'o = 8' changed to 'o = 16' (k.cu:6)");
  CHECK_FALSE(contains(check_centring("o = 16", "o = 8", "--skip-repair").output, "it passes with"));
}

TEST_CASE("a fault and a short grid are repaired too") {
  const Outcome fault = check_centring("row >= rows", "row > rows");
  CHECK(fault["status"] == "runtime_error");
  CHECK_HAS(fault.verdict(), "it passes with 'row > rows' changed to 'row >= rows' (k.cu:3)");
  CHECK_HAS(check_centring("ceil_div(R, 2)", "R / 2").verdict(), "one more block along the grid's x");
  CHECK_HAS(check_centring("ceil_div(R, 2)", "R / 8").verdict(), "nothing ran, as a grid has no blocks");
}

/// A thread for each row of x[R, 2], and a block that is enough for them unless `block` says otherwise.
std::string check_rows(std::string_view reference, std::string_view body, int block = 256) {
  const Sandbox box;
  box.write("spec.yaml", kiln::format(R"yaml(dims: {{R: {{default: 41, range: [1, 100]}}}}
inputs: {{x: [R, 2]}}
outputs: {{y: [R, 2]}}
reference: {{steps: [{{map: "y(r, c)", code: "return {};"}}]}}
variants: {{mine: {{steps: [{{kernel: k, source: k.cu, grid: [1], block: [{}], args: [x, y, R]}}]}}}}
)yaml",
                                      reference, block));
  box.write("k.cu", kiln::format(R"(__global__ void k(const float* x, float* y, int rows) {{
  const int r = threadIdx.x;
  if (r >= rows) return;
  float a = x[2 * r], b = x[2 * r + 1];
  {}
  y[2 * r] = a, y[2 * r + 1] = b;
}})",
                                 body));
  return box.ask("check", "spec.yaml --seed 1 --trials 8").verdict();
}

TEST_CASE("a small block, an early overwrite, a mask for a remainder and a zero divisor are repaired") {
  CHECK_HAS(check_rows("x(r, c)", "", 32), "more threads along the block's x");
  CHECK_HAS(check_rows("x(r, 0) + (c == 0 ? x(r, 1) : -x(r, 1))", "a = a + b; b = a - b;"),
            "'b = a - b' using 'a' as it was before 'a = a + b' (from k.cu:5)");
  CHECK_HAS(check_rows("x(r, c)", "a = x[2 * (r & (rows - 1))];"), "(r % rows)");
  CHECK_HAS(check_rows("r == 0 && c == 0 ? 0 : x(r, c)", "a = a * r / r;"), "r == 0 ? 0 : a * r / r");
}

TEST_CASE("the edit that was meant comes before one that only defeats a guard") {
  CHECK_HAS(check_centring("if (row >= rows) return;", "if (row >= rows) return;\n  if (!(row > 0 && n > 0)) return;")
                .verdict(),
            "changed to '!(row >= 0 && n > 0)'");
  CHECK_HAS(check_centring("float sum = 0;", "if (lane >= n) return;\n  float sum = 0;", "-D C=20").verdict(),
            "'lane >= n' changed to 'false'");
}

TEST_CASE("a vector's component, names within one expression, and a sum under an `if` have edits") {
  const KernelEdits list(R"(__global__ void k(const float2* x, float* y, int h, int w) {
  const int column = threadIdx.x % w, row = threadIdx.x / h % w;
  const float2 pair = x[row];
  float sum = pair.x * pair.x;
  if (row < h) for (int i = 0; i < w; ++i) sum += i;
  y[column] = sum;
})",
                         "k");
  std::string all;
  for (const KernelEdit& edit : list.edits) all += list.edited(edit);
  CHECK_HAS(all, "column = threadIdx.x % w, row = threadIdx.x / w % h;");
  CHECK_HAS(all, "sum = pair.x * pair.y;");
  CHECK_HAS(all, "sum = 0; if (row < h) for");
  CHECK_FALSE(contains(all, "pair.z"));
}

TEST_CASE("an edit that leaves some shapes wrong is not a repair") {
  // Without the `* 2`, it is right up to 32 columns.
  const Outcome outcome = check_centring("sum += x[row * n + c]", "sum = x[row * n + c] * 2");
  CHECK(outcome["status"] == "wrong_result");
  CHECK_FALSE(contains(outcome.output, "it passes with"));
}

TEST_CASE("edits keep the meaning of what is around them, and leave constants and other kernels alone") {
  const KernelEdits list(R"(__global__ void other(int* y) { y[0] = 77; }
__global__ void k(float* y, int m, int n) {
  constexpr int tile = 55;
  short at = threadIdx.x * m;
  y[at / n % m] = std::sqrt(2.f);
})",
                         "k");
  std::string all;
  for (const KernelEdit& edit : list.edits) all += list.edited(edit);
  CHECK_HAS(all, "at = (blockIdx.x * blockDim.x + threadIdx.x) * m;");
  CHECK_HAS(all, "y[at / m % n] =");
  CHECK_HAS(all, "int at =");
  for (const KernelEdit& edit : list.edits) {
    const std::string text = list.edited(edit);
    CHECK((contains(text, "y[0] = 77;") && contains(text, "tile = 55;") && !contains(text, "std::(")));
  }
}

}  // namespace
}  // namespace kiln::test
