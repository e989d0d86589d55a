// Ordinary problems with ordinary mistakes. Each must be caught by `check`, and named.
#include "support/sandbox.hpp"
#include "verify/diagnosis/code_operations.hpp"

namespace kiln::test {
namespace {

struct Cause {
  const char* problem;  ///< in tests/fixtures/mistakes
  int mistake;
  const char* kind;  ///< of the leading cause; empty if none should be claimed
  const char* words;
};

constexpr auto causes = std::to_array<Cause>({
    {"adamw", 1, "wrong_name", "'1 - b2' changed to '1 - b1'"},
    {"adamw", 4, "missing_term", "pow(b2, t)"},
    {"adamw", 6, "misplaced_term", "'sqrt(second + eps)'"},
    {"adamw", 7, "scalar_altered", "lr negated"},
    {"attention", 2, "missing_term", "'dot / real(D)'"},
    {"attention", 3, "wrong_loop", "'j <= i' making one pass too many"},
    {"attention", 8, "missing_rescale", "'k' along axis 1 (S)"},
    {"convolution", 3, "wrong_condition", "the nearest element"},
    {"convolution", 7, "input_flipped", "w flipped along its last 2 axes"},
    {"gelu", 1, "wrong_constant", "0.04715"},
    {"gelu", 3, "", "of the typical value"},
    {"gelu", 4, "overflow", "once they are scaled down"},
    {"layer_norm", 1, "wrong_loop", "dropping its last pass"},
    {"layer_norm", 2, "race", "block.cuh"},
    {"layer_norm", 3, "cancellation", "centred"},
    {"layer_norm", 4, "off_by_one", "'sum / (C - 1)'"},
    {"layer_norm", 5, "misplaced_term", "sqrt(variance(r)) + eps"},
    {"layer_norm", 7, "wrong_constant", "variance(r) + 1e-06"},
    {"matmul", 1, "unset_memory", "starts as zeros"},
    {"matmul", 5, "", "along axis 1 (K)"},
    {"matmul", 6, "wrong_index", "N apart"},
    {"matmul", 8, "rounding", "too little precision"},
    {"max_pool", 3, "off_by_one", ">="},
    {"mean_squared_error", 4, "off_by_one", "'sum / (N - 1)'"},
    {"scan", 4, "wrong_loop", "last tile of 64"},
    {"scan", 5, "", "does not affect the result"},
    {"scatter_add", 2, "wrong_operator", "'y(row(i), d) = x(i, d)'"},
    {"softmax", 1, "overflow", "once they are centred"},
    {"softmax", 2, "wrong_loop", "whole tiles of 64"},
    {"softmax", 4, "missing_rescale", "without being rescaled"},
    {"rotary", 2, "wrong_constant", "real(1000)"},
    {"cross_entropy", 3, "wrong_function", "log2"},
});

DEVICE_TEST_CASE("ordinary mistakes are caught and named") {
  const Sandbox box(device);
  for (const auto& [problem, mistake, kind, words] : causes) {
    // Only the diagnoses that launch the kernel many times depend on the device.
    if (device != "host" && !is_among(kind, "missing_rescale cancellation unset_memory")) continue;
    const Outcome outcome =
        box.ask("check",
                kiln::format("@tests/fixtures/mistakes/{}.yaml -DMISTAKE={} --seed 1 --skip-repair", problem, mistake));
    const std::string leading = "checks/0/failure/diagnosis/0/findings/0/";
    INFO(std::string(problem), " ", mistake, ": ", outcome[leading + "text"]);
    CHECK(outcome["status"] == "wrong_result");
    CHECK((outcome[leading + "is_cause"] == "true" ? outcome[leading + "kind"] : "") == kind);
    CHECK(contains(outcome.output, words));
  }
}

TEST_CASE("the same kernels pass when they make no mistake") {
  const Sandbox box;
  for (size_t i = 0; i < causes.size(); ++i) {
    const std::string problem = causes.at(i).problem;
    if (i > 0 && problem == causes.at(i - 1).problem) continue;
    const char* dtype = problem == "adamw" ? "f32" : std::array{"f32", "f16", "bf16"}.at(i % 3);
    const Outcome outcome =
        box.ask("check", kiln::format("@tests/fixtures/mistakes/{}.yaml --dtype {} --seed 1", problem, dtype));
    INFO(problem);
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome.number("checks/0/passed") >= 22);
  }
}

TEST_CASE("a mean that is a rounding off is excused on constant rows, where a small epsilon magnifies it") {
  const Sandbox box;
  box.write("spec.yaml", R"yaml(dims: {R: 12, C: 64}
patterns: [constant]
inputs: {x: [R, C]}
outputs: {y: [R, C]}
reference: {steps: [{map: "y(r, c)", code: "return (x(r, c) - x(r, 0)) / (fabs(x(r, 1) - x(r, 0)) < 1e-4 ? real(1e-4) : 1);"}]}
variants: {v: {steps: [{map: "y(r, c)", code: "return (x(r, c) - __fmul_rn(x(r, 0), 1.0000002f)) / (fabs(x(r, 1) - x(r, 0)) < 1e-4 ? 1e-4f : 1);"}]}}
)yaml");
  const Outcome outcome = box.ask("check", "spec.yaml --trials 2 --seed 1");
  CHECK(outcome.verdict() == "ok");
  CHECK_HAS(outcome["checks/0/skipped/0"], "pattern constant");
}

TEST_CASE("shared memory that is read before it is written is named for each output") {
  const Outcome outcome = Sandbox().run("@tests/fixtures/verdicts/unset_shared_misnamed.yaml");
  CHECK(outcome.findings() == " unset_read everywhere unset_read everywhere ");
  CHECK_FALSE(contains(outcome.output, "never written"));
}

TEST_CASE("a factor that one pass of a softmax lacks is not called a missing rescale") {
  const Outcome outcome = Sandbox().run_spec(R"(inputs: {x: [3, 40]}
outputs: {y: [3, 40]}
reference: {torch: "return (2 * x).softmax(-1);"}
variants:
  mine:
    steps:
      - map: y(i, j)
        code: |
          real top = -INFINITY, sum = 0;
          for (int k = 0; k < 40; ++k) top = max(top, real(x(i, k)));
          for (int k = 0; k < 40; ++k) sum += exp(2 * (x(i, k) - top));
          return exp(x(i, j) - top) / sum;
)");
  CHECK(outcome["status"] == "wrong_result");
  CHECK_FALSE(contains(outcome.findings(), "missing_rescale"));
}

}  // namespace
}  // namespace kiln::test
