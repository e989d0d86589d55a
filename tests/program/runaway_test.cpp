// Work that outgrows a limit, or is cut short, ends cleanly.
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

TEST_CASE("a kernel for each iteration is refused before any is compiled") {
  const Outcome outcome = Sandbox().run_spec(R"(
outputs: {y: [1]}
variants:
  v:
    steps:
      - for: j
        range: [90000]
        steps:
          - {kernel: k<j>, grid: [1], block: [1], args: [], code: "template <int J> __global__ void k() {}"}
)",
                                             "--no-check");
  CHECK_HAS(outcome.verdict(),
            "invalid_input: spec.yaml:9: the plan needs more than 1000 different kernels (--max-kernels)");
}

TEST_CASE("a compiler that runs out of memory names the flag") {
  std::string macros = "#define A0 1 + 1\n";
  for (int i = 1; i <= 30; ++i) macros += kiln::format("#define A{0} A{1} + A{1}\n", i, i - 1);
  const Sandbox box;
  box.write("big.cuh", macros);
  box.write("spec.yaml", doubling_spec("out[0] = A30;", "grid: [1], block: [1]", "#include \"big.cuh\""));
  CHECK_HAS(box.kiln("compile spec.yaml --json --compile-memory 600M").verdict(), "(--compile-memory)");
}

TEST_CASE("a replay line keeps the limits that were changed") {
  const Sandbox box;
  box.write("spec.yaml", doubling_spec("out[threadIdx.x] = 0;"));
  const Outcome outcome = box.kiln("check spec.yaml --trials 1 --max-steps 200000 --compile-memory 7G");
  CHECK_HAS(outcome.output + outcome.errors, "--max-steps 200000");
  CHECK_HAS(outcome.output + outcome.errors, "--compile-memory ");
}

}  // namespace
}  // namespace kiln::test
