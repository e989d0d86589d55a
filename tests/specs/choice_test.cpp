// The formulas of `matmul` and `linear`, over far more shapes than could be compiled and run.
#include <cmath>
#include <random>

#include "base/text.hpp"
#include "select/selection.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

struct Choice {
  std::string variant;
  uint64_t blocks = 0;  ///< of its last launch
};

/// The automatic choice on an H100, or on one with fewer SMs, whose plan must fit the card.
Choice choice_for(const std::string& problem, const std::string& dtype, int m, int n, int k, int sm_count = 132) {
  INFO(problem, " ", dtype, " ", m, ", ", n, ", ", k, " on ", sm_count, " SMs");
  const Request request{.spec = problem,
                        .settings = {{"M", std::to_string(m)}, {"N", std::to_string(n)}, {"K", std::to_string(k)}},
                        .dtype = dtype};
  CompileResult result;
  Workload workload = read_workload(request, result);
  Target target = nominal_target("sm_90");
  target.sm_count = sm_count;
  specialise(workload, target, result);
  std::vector<Named<std::string>> skipped;
  const Configuration choice = first_choice(automatic_variants(workload.spec), workload.instance, {}, skipped).value();
  Choice made{choice.variant->name};
  for (const Step& step : workload.plan(choice.variant->plan, {.params = choice.params}).steps) {
    if (const auto* launch = std::get_if<Launch>(&step.action)) {
      CHECK(launch->geometry.shared_bytes <= workload.target.max_shared);
      made.blocks = launch->geometry.grid.volume();
    }
  }
  return made;
}

TEST_CASE("matmul and linear choose by the shape") {
  CHECK(choice_for("matmul", "f32", 1, 4096, 4096).variant == "gemv");
  CHECK(choice_for("matmul", "f32", 5, 4096, 4096).variant == "gemv");
  CHECK(choice_for("matmul", "f32", 5, 32000, 4096).variant == "skinny");
  CHECK(choice_for("matmul", "f32", 5, 128256, 2048).variant == "gemv");
  CHECK(choice_for("matmul", "f32", 16, 8192, 8192).variant == "skinny");
  CHECK(choice_for("matmul", "f32", 4096, 4096, 4096).variant == "tensor");
  CHECK(choice_for("matmul", "f32", 8192, 8192, 32).variant == "library");
  CHECK(choice_for("linear", "bf16", 4, 4096, 4096).variant == "gemv");
  CHECK(choice_for("linear", "bf16", 16, 8192, 8192).variant == "tensor");
  CHECK(choice_for("linear", "bf16", 16, 128256, 4096).variant == "library");
  CHECK(choice_for("linear", "bf16", 3001, 2999, 1001).variant == "tensor");
  CHECK(choice_for("linear", "bf16", 4096, 4096, 4096).variant == "library");
}

TEST_CASE("a row times a wide and deep matrix has blocks for two thirds of the SMs") {
  for (int n = 1408; n < 20000; n += 112) CHECK(choice_for("matmul", "f32", 1, n, 4096).blocks >= 88);
}

TEST_CASE("matmul and linear have a plan for any shape") {
  std::mt19937 random(7);
  const auto size = [&] {
    const int unit = 1 << random() % 8;
    return unit * static_cast<int>(std::exp2(std::uniform_real_distribution(0.0, 11.0)(random)));
  };
  for (const auto& [problem, dtype] : {std::pair{"matmul", "f32"}, {"linear", "bf16"}, {"linear", "f8_e4m3"}}) {
    for (int trial = 0; trial < 200; ++trial) {
      const int m = size(), n = size(), k = size();
      // `tiled` and `widened` are for other cards.
      for (const int sm_count : {132, 2 + trial % 16})
        CHECK(is_among(choice_for(problem, dtype, m, n, k, sm_count).variant, "gemv skinny tensor library"));
    }
  }
}

}  // namespace
}  // namespace kiln::test
