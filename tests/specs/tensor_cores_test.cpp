// The bundled variants that need an sm_90. On the host, `check` also looks for races in them.
#include <cmath>

#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

void check_variant(const std::string& device, std::string_view variant, const std::vector<std::string>& shapes) {
  const Sandbox box(device);
  for (const std::string& shape : shapes) {
    INFO(variant, " ", shape);
    const Outcome outcome = box.ask("check", kiln::format("{} {} --seed 7 --trials 1", variant, shape));
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["checks/0/passed"] == "1");
  }
}

HOPPER_DEVICE_TEST_CASE("matmul on tensor cores, with ragged tiles") {
  check_variant(
      device, "matmul --variant tensor",
      {"-DM=130 -DN=200 -DK=300 -DSPLITS=1", "-DM=130 -DN=200 -DK=300 -DSPLITS=4", "-DM=70 -DN=99 -DK=20 -DSPLITS=8",
       "-DM=1 -DN=1 -DK=1", "-DM=300 -DN=257 -DK=40 -DSPLITS=1 -DCLUSTERS=2"});
  check_variant(device, "matmul --variant gemv -DM=1",
                {"-DN=1 -DK=1", "-DN=300 -DK=77", "-DN=78 -DK=3001", "-DN=177 -DK=1001 -DSTRIP=128 -DBLOCKS=4"});
  check_variant(device, "matmul --variant gemv",
                {"-DM=2 -DN=300 -DK=77", "-DM=3 -DN=78 -DK=3001", "-DM=5 -DN=177 -DK=1001 -DSTRIP=128 -DBLOCKS=2",
                 "-DM=5 -DN=600 -DK=77 -DSTRIP=256 -DWARPS=4", "-DM=2 -DN=301 -DK=40 -DSTRIP=256 -DWARPS=8",
                 "-DM=4 -DN=130 -DK=333 -DSTRIP=128 -DBLOCKS=3", "-DM=2 -DN=260 -DK=333 -DSTRIP=256 -DBLOCKS=6"});
  check_variant(
      device, "matmul --variant skinny",
      {"-DM=3 -DN=130 -DK=70", "-DM=21 -DN=7 -DSTRIP=32",
       "-DM=45 -DN=260 -DK=1001 -DSTRIP=128 -DBLOCKS=7 -DBLOCK_ROWS=48", "-DM=16 -DN=64 -DK=512 -DSTRIP=64 -DBLOCKS=1",
       "-DM=1 -DN=1 -DK=64", "-DM=48 -DN=128 -DK=64 -DSTRIP=128 -DBLOCK_ROWS=48 -DSTAGES=2"});
}

HOPPER_DEVICE_TEST_CASE("cholesky on tensor cores, with tiles that wait for each other") {
  check_variant(device, "cholesky --variant tensor -DB=2", {"-DN=300", "-DN=200 --dtype f64"});
}

HOPPER_DEVICE_TEST_CASE("gp_posterior on tensor cores") {
  check_variant(device, "gp_posterior --variant strips -DB=2",
                {"", "-DN=100 --dtype f64", "-DN=1 -DM=1", "-DN=37 -DM=70 -DD=7 -DSPLITS=2 -DTEST_WARPS=1",
                 "-DN=43 -DM=100 -DSPLITS=1 -DTEST_WARPS=4 -DWARPS=4"});
  check_variant(device, "gp_posterior --variant tensor -DB=1", {"-DN=400 -DM=70", "-DN=100 --dtype f64"});
}

HOPPER_DEVICE_TEST_CASE("linear through tensor maps, with ragged tiles, clusters and split sums") {
  check_variant(
      device, "linear --variant tensor",
      {"-DM=250 -DN=520 -DK=136 -DROWS=128 -DWIDEST=256 -DCLUSTERS=2", "-DM=64 -DN=128 -DK=272 --dtype f8_e4m3",
       "-DM=48 -DN=120 -DK=64", "-DM=130 -DN=136 -DK=200 -DROWS=128 -DWIDEST=64 -DSPLITS=4",
       "-DM=250 -DN=500 -DK=70 -DROWS=128 -DWIDEST=256 -DIS_COPIED=1", "-DM=33 -DN=77 -DK=101 --dtype f8_e4m3"});
}

HOPPER_DEVICE_TEST_CASE("linear with rows that warps load") {
  check_variant(device, "linear --variant tensor",
                {"-DM=1 -DN=1 -DK=1", "-DM=33 -DN=77 -DK=101 --dtype f16", "-DM=5 -DN=70 -DK=2001",
                 "-DM=70 -DN=40 -DK=1604 --dtype f8_e4m3", "-DM=9 -DN=40 -DK=4102 --dtype f8_e4m3 -DSPLITS=8",
                 "-DM=250 -DN=296 -DK=334 -DROWS=128 -DWIDEST=128 -DSPLITS=1 -DCLUSTERS=2",
                 "-DM=20 -DN=999 -DK=30 -DCLUSTERS=1"});
}

HOPPER_DEVICE_TEST_CASE("linear keeps an infinity or a NaN out of the rows beside it") {
  constexpr int rows = 3, depth = 67;
  std::vector<double> operand(size_t{rows} * depth, 1);
  operand[depth] = HUGE_VAL;
  operand[2 * depth - 1] = NAN;
  const Sandbox box(device);
  box.save("x.npy", DType::f16, {rows, depth}, operand);
  for (const std::string variant : {"gemv", "tensor", "tensor -DIS_COPIED=1"}) {
    INFO(variant);
    const std::string command = "linear --input x=x.npy --input w=x.npy --no-check --no-time --output-dir . --variant ";
    REQUIRE(box.run(command + variant).verdict() == "ok");
    const Array y = box.load("y.npy");
    for (int i = 0; i < rows * rows; ++i)
      CHECK((i / rows == 1 || i % rows == 1 ? std::isnan(y.at(i)) : y.at(i) == depth));
  }
}

HOPPER_DEVICE_TEST_CASE("softmax over a cluster") {
  check_variant(device, "softmax --variant cluster -DM=3", {"-DN=20000", "-DN=50257 --dtype bf16"});
}

}  // namespace
}  // namespace kiln::test
