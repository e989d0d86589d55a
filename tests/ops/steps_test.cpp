#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

DEVICE_TEST_CASE("a version 1 spec runs") {
  const Sandbox box(device);
  for (const char* choice : {"", "--case large", "--dtype f16", "--dtype bf16 -DBLOCK=64"}) {
    const Outcome outcome = box.run(kiln::format("@tests/fixtures/formats/spec_v1.yaml {}", choice));
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["variant"] == "halves");
    CHECK_HAS(outcome["skipped/never"], "'when' does not hold");
  }
}

DEVICE_TEST_CASE("library steps agree with the sums that they stand for") {
  const Sandbox box(device);
  for (const char* choice :
       {"", "-DUPPER=1 --dtype f64", "-DB=1 -DN=70 -DM=1", "-DB=1 -DN=1 -DUPPER=1", "-DB=2 -DN=140"}) {
    INFO(std::string(choice));
    CHECK(box.run(kiln::format("@tests/fixtures/kernels/library_steps.yaml {}", choice)).verdict() == "ok");
  }
}

TEST_CASE("an operand may lie beside a library step's result, and not over it") {
  const auto verdict = [](const char* a, const char* c) {
    const Sandbox box;
    box.write("spec.yaml", kiln::format("inputs: {{w: [2, 2]}}\noutputs: {{y: [4, 4]}}\n"
                                        "variants: {{v: {{steps: [gemm: {{a: 'y[{}]', b: w, c: 'y[{}]'}}]}}}}",
                                        a, c));
    return box.ask("compile", "spec.yaml").verdict();
  };
  CHECK(verdict(":, :2", ":, 2:") == "ok");
  CHECK(verdict(":2, 2:", "1:3, :2") == "ok");
  CHECK(verdict(":2, :2", "2:, :2") == "ok");
  CHECK_HAS(verdict(":3, :2", "1:, :2"), "overlaps the result");
  CHECK_HAS(verdict("1:3, :2", ":2, 1:3"), "overlaps the result");
}

GPU_TEST_CASE("library steps on large matrices and on long batches") {
  for (const char* choice : {"-DB=2 -DN=1500", "-DB=70000 -DN=3 -DM=2"}) {
    CHECK(Sandbox("cuda:0").run(kiln::format("@tests/fixtures/kernels/library_steps.yaml {}", choice)).verdict() ==
          "ok");
  }
}

TEST_CASE("a prelude's macro sees what a map sees") {
  const Outcome outcome = Sandbox().run_spec(R"(
dims: {N: 5}
inputs: {x: [N]}
outputs: {last: []}
reference: {prelude: '#define LAST x(N - 1)', steps: [{map: last(), code: return LAST;}]}
variants: {v: {steps: [{copy: {from: 'x[-1]', to: last}}]}})");
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["checked"] == "true");
}

DEVICE_TEST_CASE("shared memory beyond 48 KiB needs nothing from the user") {
  const std::string body =
      "extern __shared__ float s[]; s[50000 + threadIdx.x] = x[i];\n__syncthreads();\n"
      "out[i ^ 1] = 2 * s[50000 + (threadIdx.x ^ 1)];";
  CHECK(Sandbox(device).run_spec(doubling_spec(body, "grid: 2, block: 128, shared: 201000")).verdict() == "ok");
}

DEVICE_TEST_CASE("a launch beyond the limits is refused with the limit") {
  const Sandbox box(device);
  const auto verdict = [&](const char* keys) {
    return box.run_spec(doubling_spec("out[i] = 2 * x[i];", keys)).verdict();
  };
  CHECK_HAS(verdict("grid: 1, block: [64, 32]"), "invalid_input: spec.yaml:8: the block is (64, 32, 1)");
  CHECK_HAS(verdict("grid: [1, 70000], block: 1"), "y and z end at 65535");
  CHECK_HAS(verdict("grid: 2, block: 128, shared: 1 << 20"), "1048576 bytes of dynamic");
  CHECK_HAS(box.run_spec(doubling_spec("", "grid: 2, block: 128", "__launch_bounds__(64)")).verdict(),
            "__launch_bounds__ allows 64");
}

HOPPER_DEVICE_TEST_CASE("clusters and cooperative launches") {
  const Sandbox box(device);
  const char* groups = "#include <cooperative_groups.h>";
  CHECK(box.run_spec(doubling_spec("out[i] = x[i] * cooperative_groups::this_cluster().num_blocks();",
                                   "grid: 2, block: 128, cluster: 2", groups))
            .verdict() == "ok");
  const char* across = "out[i] = x[i]; cooperative_groups::this_grid().sync(); out[n - 1 - i] *= 2;";
  CHECK(box.run_spec(doubling_spec(across, "grid: 2, block: 128, cooperative: true", groups)).verdict() == "ok");
  CHECK_HAS(box.run_spec(doubling_spec(across, "grid: 100000, block: 128, cooperative: true", groups)).verdict(),
            "resident");
}

GPU_TEST_CASE("timing reports a median beside the baseline's, with graphs for library steps") {
  const Outcome outcome = Sandbox("cuda:0").run("gp_posterior");
  REQUIRE(outcome.verdict() == "ok");
  CHECK(outcome.number("timing/p10_us") > 0);
  CHECK(outcome.number("timing/p10_us") <= outcome.number("timing/median_us"));
  CHECK(outcome.number("timing/median_us") <= outcome.number("timing/p90_us"));
  CHECK(outcome.number("timing/speedup") ==
        doctest::Approx(outcome.number("timing/baseline_median_us") / outcome.number("timing/median_us")));
  CHECK(outcome["launches"] == "1");
  CHECK(Sandbox("cuda:0").run("@examples/ridge.yaml")["timing/graph"] == "true");
}

GPU_TEST_CASE("a baseline that does not fit in memory is left out") {
  const std::string spec =
      doubling_spec("out[i] = 2 * x[i];") + "  vast: {temps: {t: [1 << 40]}, steps: []}\nbaseline: vast\n";
  const Outcome outcome = Sandbox("cuda:0").run_spec(spec);
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome.number("timing/median_us") > 0);
  CHECK_HAS(outcome.output, "the baseline does not fit");
}

TEST_CASE("the automatic choice passes over a variant that is not preferred, unless no other applies") {
  const Sandbox box;
  box.write("spec.yaml", R"(dims: {N: 4}
outputs: {out: [N]}
variants:
  first: {prefer: N < 10, steps: &steps [{fill: {tensor: out, value: 1}}]}
  second: {when: N < 100, steps: *steps}
)");
  CHECK(box.run("spec.yaml")["variant"] == "first");
  const Outcome passed_over = box.run("spec.yaml -DN=50");
  CHECK(passed_over["variant"] == "second");
  CHECK(passed_over["skipped/first"] == "its 'prefer' does not hold: N < 10");
  CHECK(box.run("spec.yaml -DN=50 --variant first")["variant"] == "first");
  const Outcome fallen_back = box.run("spec.yaml -DN=500");
  CHECK(fallen_back["variant"] == "first");
  CHECK(fallen_back["skipped/first"].empty());
}

DEVICE_TEST_CASE("the Pivots helper factors a small block") {
  // With the block [4 2; 2 3], the quadratic form of its inverse on (x, 0) is 3 x^2 / 8.
  const std::string body = R"(const kiln::Vector<float, 2> block[] = {{4, 2}, {2, 3}};
const kiln::Pivots<float, 2> pivots(block);
const auto u = pivots.eliminate({x[i], 0});
out[i] = kiln::subtract_dot(0.f, u, pivots.divide(u)) / x[i] * (-16.f / 3) + pivots.first_bad;)";
  const std::string spec = doubling_spec(body, "grid: [2], block: [128]", "#include <kiln/pivots.cuh>");
  CHECK(Sandbox(device).run_spec(replace_all(spec, "/**/ ", "")).verdict() == "ok");
}

}  // namespace
}  // namespace kiln::test
