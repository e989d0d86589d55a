// The bundled problems and the examples, on both devices.
#include <cmath>

#include "commands/problems.hpp"
#include "spec/spec.hpp"
#include "support/sandbox.hpp"
#include "tensor/compare.hpp"

namespace kiln::test {
namespace {

void check_shapes(const std::string& device, const std::string& problem, const std::vector<std::string>& shapes) {
  const Sandbox box(device);
  for (const std::string& shape : shapes) {
    INFO(problem, " ", shape);
    const Outcome outcome = box.run(kiln::format("{} --seed 7 {}", problem, shape));
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["checked"] == "true");
  }
}

void check_gp(const std::string& device, const std::string& choice) {
  check_shapes(device, "gp_posterior " + choice,
               {"", "-DB=1 -DN=1 -DM=1", "-DB=9 -DN=17 -DM=29", "-DB=1 -DN=108 -DM=1", "-DB=2 -DN=147 -DM=29",
                "-DB=140 -DN=5 -DM=50 -DD=7 -Dlengthscale=2 -Dvariance=1.5"});
}

void check_pose(const std::string& device, const std::string& variant) {
  for (const char* dtype : {"f32", "f64", "f16", "bf16"}) {
    check_shapes(
        device, kiln::format("pose_transform --variant {} --dtype {}", variant, dtype),
        {"", "-DB=1 -DN=1", "-DB=9 -DN=17", "-DB=1 -DN=108", "-DB=9 -DN=147", "-DB=700 -DN=1", "-DB=200 -DN=3"});
  }
}

DEVICE_TEST_CASE("gp_posterior fused in f32") { check_gp(device, "--variant fused"); }
DEVICE_TEST_CASE("gp_posterior fused in f64") { check_gp(device, "--variant fused --dtype f64"); }
DEVICE_TEST_CASE("gp_posterior blocked in f32") { check_gp(device, "--variant blocked"); }
DEVICE_TEST_CASE("gp_posterior blocked in f64") { check_gp(device, "--variant blocked --dtype f64"); }
DEVICE_TEST_CASE("gp_posterior library in f32") { check_gp(device, "--variant library"); }
DEVICE_TEST_CASE("gp_posterior library in f64") { check_gp(device, "--variant library --dtype f64"); }
DEVICE_TEST_CASE("gp_posterior tiny") {
  check_shapes(
      device, "gp_posterior --variant tiny",
      {"-DB=11 -DN=29 -DM=7", "-DB=1 -DN=1 -DM=1", "-DB=5 -DN=12 -DM=121", "-DB=9 -DN=13 -DM=17 -DD=3 --dtype f64"});
}
DEVICE_TEST_CASE("pose_transform fused") { check_pose(device, "fused"); }
DEVICE_TEST_CASE("pose_transform library") { check_pose(device, "library"); }

DEVICE_TEST_CASE("gp_posterior with other params") {
  check_shapes(device, "gp_posterior -DB=1",
               {"-DN=256", "-DN=61 -DTHREADS=32 -DDEPTH=4 -DEXTRA_TILES=2 -DD=19 -Dlengthscale=2",
                "-DN=530 -DM=140 -DSIDE=128 -DSOLVE_ROWS=128", "-DN=530 -DM=3 -DGROUP=3", "-DN=384 -DGROUP=1"});
}

DEVICE_TEST_CASE("cholesky") {
  check_shapes(
      device, "cholesky -DB=3",
      {"", "-DN=1", "-DN=16", "-DN=77 --dtype f64", "-DN=100", "-DB=300 -DN=30", "-DN=300", "--variant library"});
}

DEVICE_TEST_CASE("softmax") {
  for (const char* variant : {"fused", "online", "three_pass"}) {
    check_shapes(device, kiln::format("softmax -DM=5 --variant {}", variant),
                 {"", "-DN=1", "-DN=77 --dtype f16", "-DN=1002 --dtype bf16"});
  }
  check_shapes(device, "softmax -DM=3 -DN=50257", {"", "--dtype f16", "--dtype bf16"});
}

DEVICE_TEST_CASE("softmax shares a short row of odd length among threads") {
  const Outcome outcome = Sandbox(device).run("softmax -DM=37 -DN=31 --dtype bf16");
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["params/ROW_THREADS"] == "8");
}

DEVICE_TEST_CASE("matmul") {
  check_shapes(device, "matmul --variant tiled",
               {"", "-DM=1 -DN=1 -DK=1", "-DM=65 -DN=4 -DK=17", "-DM=3 -DN=130 -DK=20",
                "-DM=131 -DN=77 -DK=33 -DLARGE=1", "-DM=129 -DN=132 -DK=48 -DLARGE=1 -DOWN_ROWS=16 -DDEPTH=8"});
  check_shapes(device, "matmul", {"--variant library"});
}

DEVICE_TEST_CASE("linear for a few rows") {
  check_shapes(
      device, "linear --variant gemv",
      {"-DM=1 -DN=1 -DK=1", "-DM=3 -DN=77 -DK=3001", "-DM=4 -DN=2001 -DK=40 --dtype f16", "-DM=2 -DN=1601 -DK=70",
       "-DM=2 -DN=30 -DK=1024 --dtype f8_e4m3", "-DM=1 -DN=9 -DK=33 --dtype f8_e4m3"});
}

DEVICE_TEST_CASE("linear by the fastest of cuBLASLt's first kernels") {
  check_shapes(device, "linear --variant library",
               {"-DM=40 -DN=72 -DK=4096", "-DM=33 -DN=77 -DK=101 -DFASTEST_OF=64 --dtype f16", "-DFASTEST_OF=1",
                "-DM=5 --dtype f8_e4m3"});
  for (const char* count : {"0", "65"}) {
    CHECK_HAS(Sandbox(device).run(kiln::format("linear -DFASTEST_OF={}", count)).verdict(),
              "'fastest_of' goes from 1 to 64");
  }
}

DEVICE_TEST_CASE("every variant of every bundled problem passes at its defaults") {
  for (const std::string& name : names_of(bundled_problems({{"core"}}))) {
    INFO(name);
    const Outcome outcome = Sandbox(device).ask("check", name + " --trials 1");
    CHECK(outcome.verdict() == "ok");
    // The first variant may be one for other shapes, and so may matmul's second.
    const char* next = name == "matmul" ? "checks/2/passed" : "checks/1/passed";
    CHECK((outcome["checks/0/passed"] == "1" || outcome[next] == "1"));
  }
}

TEST_CASE("gp_posterior's automatic choice follows the shape") {
  for (const auto& [shape, variant] : {std::pair{"--case many --arch sm_75", "fused"},
                                       {"--case wide", "strips"},
                                       {"--case many_tiny", "tiny"},
                                       {"-DB=4800 -DN=12 -DM=32", "tiny"},
                                       {"-DB=4800 -DN=32 -DM=64 -DD=8", "fused"},
                                       {"-DB=6 -DN=7 -DM=10000 --dtype f64", "fused"},
                                       {"-DB=1 -DN=13 -DM=20000", "strips"},
                                       {"-DB=192 -DN=256 -DM=896", "tensor"},
                                       {"--case wide -DEXTRA_TILES=2", "fused"},
                                       {"--case wide --variant fused", "fused"},
                                       {"--case huge", "tensor"},
                                       {"--case huge --arch sm_80", "blocked"},
                                       {"--case huge --dtype f64 --arch sm_80", "library"}}) {
    INFO(shape);
    CHECK(Sandbox().kiln(kiln::format("compile gp_posterior --json {}{}", shape,
                                      contains(shape, "--arch") ? "" : " --arch sm_90"))["variant"] == variant);
  }
}

DEVICE_TEST_CASE("a matrix that is not positive definite names its batch entry") {
  const Sandbox box(device);
  // Points that are far apart, but for one pair in entry 2; the noise is negative. The pair is in the first panel, at
  // the end of a whole one, in a last and partial one, and in a later band.
  for (const auto& [n, pivot] : {std::pair{3, 3}, {141, 16}, {141, 139}}) {
    std::vector<double> points(3L * n);
    for (size_t i = 0; i < points.size(); ++i) points[i] = 9.0 * static_cast<double>(i % n);
    points[2 * n + pivot - 1] = points[2 * n + 1];
    box.save("x.npy", DType::f32, {3, n, 1}, points);
    for (const char* variant : {"tiny", "fused", "strips", "tensor", "blocked", "library"}) {
      if (variant == std::string_view("tiny")
              ? n > 3
              : device != "host" && !has_hopper() && variant == std::string_view("tensor"))
        continue;
      const Outcome outcome =
          box.run(kiln::format("gp_posterior --no-check --input x_train=x.npy -Dnoise=-0.1 --variant {}", variant));
      CHECK(outcome.code == 4);
      CHECK_HAS(outcome.verdict(), kiln::format("not positive definite in batch entry 2 (pivot {})", pivot));
    }
  }
  // A pivot of exactly zero. What is above the diagonal is not read.
  box.save("a.npy", DType::f32, {2, 2, 2}, {4, NAN, 2, 2, 1, NAN, 0, 0});
  for (const char* variant : {"fused", "library"}) {
    CHECK_HAS(box.run(kiln::format("cholesky --no-check --input a=a.npy --variant {}", variant)).verdict(),
              "not positive definite in batch entry 1 (pivot 2)");
  }
}

TEST_CASE("a run says when gp_posterior's floor binds, and the floor can be lowered") {
  const Sandbox box;
  const std::string command = "gp_posterior -DB=1 -DN=8 -DM=3 -Dvariance=1e-8 -Dnoise=1e-10";
  CHECK_HAS(box.run(command).output, "'var' lies at its floor, min_variance = 1e-06, in 3 of 3 elements");
  const Outcome lowered = box.run(command + " -Dmin_variance=1e-14");
  CHECK(lowered.verdict() == "ok");
  CHECK_FALSE(contains(lowered.output, "its floor"));
}

DEVICE_TEST_CASE("softmax takes masked and huge elements") {
  const Sandbox box(device);
  std::vector<double> rows(2L * 200, -HUGE_VAL);
  rows[150] = 3e38;
  rows[151] = -3e38;
  rows[200] = rows[399] = -1e4;
  box.save("x.npy", DType::f32, {2, 200}, rows);
  check_shapes(device, "softmax --input x=" + box.path("x.npy"),
               {"--variant fused", "--variant online", "--variant three_pass"});
}

DEVICE_TEST_CASE("a quaternion may be zero or huge") {
  const Sandbox box(device);
  box.save("q.npy", DType::f32, {3, 4}, {0, 0, 0, 0, 1e30, -2e30, 0, 3e30, 1e-9, 2e-9, 0, 5e-9});
  CHECK(box.run("pose_transform --input quat=q.npy").verdict() == "ok");
}

DEVICE_TEST_CASE("results match scikit-learn's and SciPy's") {
  const auto check = [&](const std::string& command, const std::string& set, const std::vector<std::string>& inputs,
                         const std::vector<std::string>& outputs) {
    INFO(command, " ", set);
    const Sandbox box(device);
    std::string arguments = command + " --output-dir out";
    for (const auto& name : inputs)
      arguments += kiln::format(" --input {0}=@tests/fixtures/data/{1}/{0}.npy", name, set);
    REQUIRE(box.run(arguments).verdict() == "ok");
    for (const std::string& name : outputs) {
      const Array got = box.load("out/" + name + ".npy");
      const Array expected = box.load(source_path(kiln::format("tests/fixtures/data/{}/expected_{}.npy", set, name)));
      REQUIRE(to_string(got.shape) == to_string(expected.shape));
      const double unit = info_of(got.dtype).tolerance;
      CHECK(compare(got, expected, {unit * summarise(expected).root_mean_square, unit}).wrong == 0);
    }
  };
  const std::vector<std::string> gp_inputs{"x_train", "y_train", "x_test"};
  for (const std::string dtype : {"f32", "f64"}) {
    for (const char* variant : {"fused", "library"}) {
      const std::string choice = kiln::format("--dtype {} --variant {}", dtype, variant);
      check("gp_posterior " + choice, "gp_default", gp_inputs, {"mean", "var"});
      check("pose_transform " + choice, "pose", {"points", "quat", "trans"}, {"out"});
    }
    check("gp_posterior -Dnoise=0.5 -Dlengthscale=5 -Dvariance=1.3 --dtype " + dtype, "gp_diabetes", gp_inputs,
          {"mean", "var"});
  }
}

DEVICE_TEST_CASE("each example gets the status that it announces") {
  const Sandbox box(device);
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {"saxpy", 0, "ok"},
      {"ridge", 0, "ok"},
      {"pose_transposed", 1, "wrong_result"},
      {"faults/alters_input", 1, "the input 'y' was altered"},
      {"faults/one_nan", 1, "at [7], is nan"},
      {"faults/skips_last", 1, "at [999], was never written"},
      {"faults/overruns", 4, "out-of-bounds"},
      {"faults/typo", 3, "compile_error: typo.yaml:13: "},
      {"faults/wrong_pointer", 2, "'x': it is f32, and the kernel takes double*"}};
  for (const auto& [name, code, text] : cases) {
    const Outcome outcome = box.run("@examples/" + name + ".yaml");
    CHECK(outcome.code == code);
    CHECK_HAS(outcome.verdict(), text);
  }
}

GPU_TEST_CASE("the two devices give the same outputs") {
  for (const auto& [problem, output] :
       {std::pair{"gp_posterior", "mean"}, {"gp_posterior", "var"}, {"pose_transform", "out"}}) {
    std::vector<Array> found;
    for (const char* device : {"host", "cuda:0"}) {
      const Sandbox box(device);
      REQUIRE(box.run(kiln::format("{} --dtype f64 -DN=77 --seed 3 --no-check --no-time --output-dir .", problem))
                  .verdict() == "ok");
      found.push_back(box.load(kiln::format("{}.npy", output)));
    }
    CHECK(compare(found[0], found[1], {.atol = 1e-11}).wrong == 0);
  }
}

GPU_TEST_CASE("offsets beyond 32 bits") {
  // The clouds are temps, which never leave the GPU; only the last points of the last one are compared.
  const Outcome outcome = Sandbox("cuda:0").run("@tests/fixtures/kernels/pose_large.yaml --no-time");
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["checked"] == "true");
}

}  // namespace
}  // namespace kiln::test
