#include "os/toolkit.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

bool has_sanitizer() { return has_gpu() && find_toolkit().program("compute-sanitizer"); }

void check_sanitized(const std::string& command, const std::vector<std::string>& shapes) {
  Sandbox box("cuda:0");
  const std::string program = find_toolkit().program("compute-sanitizer").value_or("");
  for (const auto& [tool, clean] : {std::pair{"memcheck", "ERROR SUMMARY: 0 errors"}, {"racecheck", " 0 hazards"}}) {
    box.launcher = {program, "--tool", tool, "--error-exitcode", "99", "--target-processes", "application-only"};
    for (const std::string& shape : shapes) {
      const Outcome outcome = box.run(kiln::format("{} {} --no-check --no-time", command, shape));
      INFO(shape);
      CHECK(outcome.code == 0);
      CHECK_HAS(outcome.output, clean);
    }
  }
}

#define SANITIZER_TEST_CASE(name) \
  TEST_CASE(name " (GPU)" * doctest::test_suite("gpu") * doctest::skip(!has_sanitizer()))

SANITIZER_TEST_CASE("compute-sanitizer finds nothing in gp_posterior fused") {
  check_sanitized("gp_posterior --variant fused", {"", "-DB=9 -DN=147 -DM=29 --dtype f64", "-DB=1 -DN=1 -DM=1",
                                                   "-DB=300 -DN=29 -DM=9 -DD=11", "-DB=2 -DTHREADS=64 -DDEPTH=4"});
}

SANITIZER_TEST_CASE("compute-sanitizer finds nothing in gp_posterior blocked") {
  check_sanitized("gp_posterior --variant blocked",
                  {"-DB=2 -DN=5 -DM=70", "-DB=1 -DN=401 -DM=45 -DD=11 -DSIDE=128 -DSOLVE_ROWS=128",
                   "-DB=2 -DN=203 -DM=3 --dtype f64"});
}

SANITIZER_TEST_CASE("compute-sanitizer finds nothing in gp_posterior library") {
  check_sanitized("gp_posterior --variant library", {"-DB=9 -DN=147 -DM=29"});
}

SANITIZER_TEST_CASE("compute-sanitizer finds nothing in gp_posterior tiny and strips") {
  check_sanitized("gp_posterior", {"--variant tiny -DB=11 -DN=29 -DM=7",
                                   "--variant strips -DB=2 -DN=75 -DM=70 -DSPLITS=2 -DTEST_WARPS=1"});
}

TEST_CASE("compute-sanitizer finds nothing in the variants for sm_90 (GPU)" * doctest::test_suite("gpu") *
          doctest::skip(!has_sanitizer() || !has_hopper())) {
  check_sanitized("--variant tensor",
                  {"gp_posterior -DB=1 -DN=300 -DM=70", "cholesky -DB=2 -DN=150 --dtype f64",
                   "matmul -DM=130 -DN=200 -DK=300", "linear -DM=250 -DN=520 -DK=136 -DROWS=128 -DWIDEST=256",
                   "linear -DM=5 -DN=70 -DK=2001", "linear -DM=70 -DN=301 -DK=334 -DWIDEST=64 -DSPLITS=1 -DCLUSTERS=2",
                   "linear -DM=5 -DN=70 -DK=201 -DIS_COPIED=1"});
  check_sanitized("--variant gemv", {"matmul -DM=3 -DN=77 -DK=3001", "linear -DM=3 -DN=77 -DK=1001"});
  check_sanitized("matmul --variant skinny", {"-DM=21 -DN=77 -DK=1001", "-DM=3 -DN=130 -DK=70"});
  check_sanitized("softmax --variant cluster", {"-DM=3 -DN=20001"});
}

SANITIZER_TEST_CASE("compute-sanitizer finds nothing in pose_transform") {
  check_sanitized("pose_transform",
                  {"", "-DB=9 -DN=147 --dtype bf16", "-DB=9 -DN=17 --dtype f64", "--variant library -DB=9 -DN=17"});
}

SANITIZER_TEST_CASE("compute-sanitizer finds nothing in cholesky") {
  check_sanitized("cholesky -DB=3", {"", "-DN=77 --dtype f64", "--variant library -DN=13"});
}

SANITIZER_TEST_CASE("compute-sanitizer finds nothing in softmax") {
  check_sanitized("softmax -DM=5", {"", "-DN=77 --dtype f16", "-DN=50257 --dtype bf16", "--variant split -DN=50257",
                                    "--variant three_pass"});
}

SANITIZER_TEST_CASE("compute-sanitizer finds nothing in matmul") {
  check_sanitized("matmul", {"-DM=131 -DN=76 -DK=36 -DLARGE=1", "--variant tiled -DM=131 -DN=77 -DK=33"});
}

}  // namespace
}  // namespace kiln::test
