// The bundled problems and the examples, on both devices.
#include "base/process.hpp"
#include "base/toolkit.hpp"
#include "evaluate/compare.hpp"
#include "spec/spec.hpp"
#include "support/sandbox.hpp"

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
    check_shapes(device, kiln::format("pose_transform --variant {} --dtype {}", variant, dtype),
                 {"", "-DB=1 -DN=1", "-DB=9 -DN=17", "-DB=1 -DN=108", "-DB=9 -DN=147", "-DB=700 -DN=1"});
  }
}

DEVICE_TEST_CASE("gp_posterior fused in f32") { check_gp(device, "--variant fused"); }
DEVICE_TEST_CASE("gp_posterior fused in f64") { check_gp(device, "--variant fused --dtype f64"); }
DEVICE_TEST_CASE("gp_posterior library in f32") { check_gp(device, "--variant library"); }
DEVICE_TEST_CASE("gp_posterior library in f64") { check_gp(device, "--variant library --dtype f64"); }
DEVICE_TEST_CASE("pose_transform fused") { check_pose(device, "fused"); }
DEVICE_TEST_CASE("pose_transform library") { check_pose(device, "library"); }

TEST_CASE("the tests above cover every bundled variant") {
  std::vector<std::string> found;
  for (const std::string& name : bundled_spec_names()) {
    found.push_back(name + ": " + join(names_of(load_spec(name, {}).variants)));
  }
  CHECK(join(found, "; ") == "gp_posterior: fused, library; pose_transform: fused, library");
}

DEVICE_TEST_CASE("gp_posterior is fused while the matrix fits registers") {
  const Sandbox box(device);
  for (const auto& [n, variant] : {std::pair{160, "fused"}, {224, "fused"}, {225, "library"}}) {
    const Outcome outcome = box.run(kiln::format("gp_posterior --seed 7 -DB=1 -DN={}", n));
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["variant"] == variant);
  }
}

DEVICE_TEST_CASE("a matrix that is not positive definite names its batch entry") {
  const Sandbox box(device);
  // Entry 2 has the same point twice, and the noise is negative.
  box.save("x.npy", DType::f32, {3, 3, 1}, {0, 9, 18, 0, 9, 18, 0, 9, 9});
  for (const char* variant : {"fused", "library"}) {
    const Outcome outcome =
        box.run(kiln::format("gp_posterior --no-check --input x_train=x.npy -Dnoise=-0.1 --variant {}", variant));
    CHECK(outcome.code == 4);
    CHECK_HAS(outcome.verdict(), "not positive definite in batch entry 2 (pivot 3)");
  }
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
      const double unit = default_tolerance(got.dtype);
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

bool has_sanitizer() { return has_gpu() && find_toolkit().program("compute-sanitizer"); }

void check_sanitized(const std::string& tool, const std::vector<std::string>& runs) {
  Sandbox box("cuda:0");
  box.launcher = {find_toolkit().program("compute-sanitizer").value_or(""),
                  "--tool",
                  tool,
                  "--error-exitcode",
                  "99",
                  "--target-processes",
                  "application-only"};
  for (const std::string& arguments : runs) {
    const Outcome outcome = box.run(arguments + " --no-check --no-time");
    INFO(arguments);
    CHECK(outcome.code == 0);
    CHECK_HAS(outcome.output, tool == "memcheck" ? "ERROR SUMMARY: 0 errors" : "0 hazards");
  }
}

#define SANITIZER_TEST_CASE(name) \
  TEST_CASE(name " (GPU)" * doctest::test_suite("gpu") * doctest::skip(!has_sanitizer()))

std::vector<std::string> fused_runs() {
  return {"gp_posterior",
          "gp_posterior -DB=9 -DN=147 -DM=29 --dtype f64",
          "gp_posterior -DB=1 -DN=1 -DM=1",
          "gp_posterior -DB=9 -DN=17 -DM=29",
          "pose_transform",
          "pose_transform -DB=9 -DN=147 --dtype bf16",
          "pose_transform -DB=9 -DN=17 --dtype f64"};
}

std::vector<std::string> library_runs() {
  return {"gp_posterior --variant library -DB=9 -DN=147 -DM=29", "pose_transform --variant library -DB=9 -DN=17"};
}

SANITIZER_TEST_CASE("memcheck finds nothing in the fused variants") { check_sanitized("memcheck", fused_runs()); }
SANITIZER_TEST_CASE("racecheck finds nothing in the fused variants") { check_sanitized("racecheck", fused_runs()); }
SANITIZER_TEST_CASE("memcheck finds nothing in the library variants") { check_sanitized("memcheck", library_runs()); }
SANITIZER_TEST_CASE("racecheck finds nothing in the library variants") { check_sanitized("racecheck", library_runs()); }

}  // namespace
}  // namespace kiln::test
