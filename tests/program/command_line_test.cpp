#include <algorithm>

#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

DEVICE_TEST_CASE("run's JSON has the fields of the contract") {
  const Outcome outcome = Sandbox(device).run("pose_transform");
  for (const std::string_view field :
       split("status checked device variant dims/B dtype seed kernels/0/name kernels/0/cache kernels/0/compile_ms "
             "kernels/0/registers outputs/out/max_abs_error outputs/out/mean_abs_error outputs/out/max_rel_error "
             "outputs/out/mean_rel_error outputs/out/tolerance_used launches peak_memory_bytes",
             ' ')) {
    CHECK_MESSAGE(outcome.fields.contains(std::string(field)), std::string(field));
  }
  CHECK(outcome["device"] == device);
  CHECK(outcome.fields.contains("timing/speedup") == (device != "host"));
}

DEVICE_TEST_CASE("a kernel's printf stays out of the JSON") {
  const Outcome outcome =
      Sandbox(device).run_spec(doubling_spec("out[i] = 2 * x[i]; if (i == 3) printf(\"i=%d\\n\", i);"));
  CHECK(outcome.verdict() == "ok");
  CHECK_HAS(outcome.errors, "i=3\n");
}

TEST_CASE("without a GPU, run says that it is emulating and fits a screen") {
  Sandbox box;
  box.variables = {"CUDA_VISIBLE_DEVICES=-1"};
  const Outcome outcome = box.kiln("run gp_posterior");
  CHECK(outcome.code == 0);
  for (const char* part : {"gp_posterior / fused", "no GPU was found", "emulated", "peak memory", "\nok\n"}) {
    CHECK_HAS(outcome.output, part);
  }
  CHECK_FALSE(contains(outcome.output, " us"));
  CHECK(std::ranges::count(outcome.output, '\n') <= 24);
  CHECK(box.kiln("run gp_posterior --device cuda:0").code == 5);
  CHECK(box.kiln("devices --json")["devices/0/id"] == "host");
}

TEST_CASE("bad flags and files are invalid input, in JSON too") {
  const Sandbox box;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"rnu x", "did you mean 'run'"},
      {"run", "SPEC is required"},
      {"run gp_posterior --fast", "--fast"},
      {"run gp_posterio", "did you mean 'gp_posterior'"},
      {"run absent.yaml", "cannot read 'absent.yaml'"},
      {"run /dev/zero", "not a regular file"},
      {"run gp_posterior -D N", "NAME=VALUE"},
      {"run gp_posterior -D nosie=1", "did you mean 'noise'"},
      {"run gp_posterior -D N=1.5", "not a whole number"},
      {"run gp_posterior --dtype f16", "choose from f32, f64"},
      {"run gp_posterior --variant fuse", "did you mean 'fused'"},
      {"run gp_posterior --variant fused -D N=999", "does not apply"},
      {"run gp_posterior --case tiny", "unknown case"},
      {"run gp_posterior --device tpu", "not a device"},
      {"run gp_posterior --timeout 0", "positive"},
      {"run gp_posterior --input x=x.npy", "has no input 'x'"},
      {"run gp_posterior --max-spec-bytes 100", "--max-spec-bytes"},
      {"run pose_transform -D B=100000 -D N=1000000", "--max-memory-percent"},
      {"compile gp_posterior --arch hopper", "not a GPU architecture"}};
  for (const auto& [arguments, expected] : cases) {
    const Outcome outcome = box.kiln(arguments + " --json");
    CHECK(outcome.code == 2);
    CHECK_HAS(outcome.verdict(), expected);
  }
}

TEST_CASE("a missing toolkit is an environment error") {
  Sandbox box;
  box.variables = {"KILN_CUDA_HOME=" + box.path("nowhere")};
  CHECK_HAS(box.kiln("compile gp_posterior --json").verdict(), "environment_error: :: no CUDA toolkit");
  CHECK(box.kiln("list --json")["problems/0/name"] == "cholesky");
}

TEST_CASE("a spec's path runs the kernel sources beside it") {
  const Sandbox box;
  box.write("specs/pose_transform.yaml", read_file(source_path("specs/pose_transform.yaml")));
  box.write("kernel_sources/pose_transform/fused.cu", "#error edited");
  const std::string verdict = box.run("specs/pose_transform.yaml").verdict();
  CHECK_HAS(verdict, "compile_error: fused.cu:1: #error");
  CHECK_HAS(verdict, "edited");
}

}  // namespace
}  // namespace kiln::test
