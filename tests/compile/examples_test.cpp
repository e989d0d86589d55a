// The kernels of examples/kernels, and launches that only a GPU can make.
#include "os/toolkit.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

void check_example(const std::string& device, const std::string& name, const std::string& flags = "") {
  const Outcome outcome = Sandbox(device).run("@examples/kernels/" + name + ".yaml " + flags);
  INFO(name, outcome.output);
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["checked"] == "true");
  if (has_recent_toolkit()) CHECK(outcome["kernels/0/compiler"] == "nvrtc");
  if (device != "host") CHECK(outcome.number("timing/median_us") > 0);
}

HOPPER_DEVICE_TEST_CASE("the example with tensor maps and wgmma runs") { check_example(device, "tma_wgmma"); }
HOPPER_DEVICE_TEST_CASE("the example with a dependent launch runs") { check_example(device, "dependent_launch"); }
DEVICE_TEST_CASE("the example with CUB runs") { check_example(device, "cub_scan"); }
DEVICE_TEST_CASE("the example with a struct runs") { check_example(device, "struct_params"); }

TEST_CASE("the example with CuTe runs (host)") { check_example("host", "cute_transpose"); }

TEST_CASE("CuTe's tensor map is aligned as the toolkit's is" * doctest::skip(!has_recent_toolkit())) {
  const char* headers = "#include <cuda.h>\n          #include <cute/arch/copy_sm90_desc.hpp>";
  const char* body = "static_assert(alignof(cute::TmaDescriptor) == alignof(CUtensorMap)); out[i] = 2 * x[i];";
  CHECK(Sandbox().run_spec(doubling_spec(body, "grid: 2, block: 128", headers), "--compiler nvrtc").verdict() == "ok");
}

// A machine that only runs the GPU's tests has not been through tools/setup.
TEST_CASE("the example with CuTe runs (GPU, with CUTLASS)" * doctest::test_suite("gpu") *
          doctest::skip(!has_gpu() || !find_cutlass())) {
  check_example("cuda:0", "cute_transpose");
}

DEVICE_TEST_CASE("the example with two sources runs") {
  check_example(device, "linked");
  check_example(device, "linked", "--variant inlined");
}

GPU_TEST_CASE("a kernel launches another") {
  CHECK(Sandbox("cuda:0").run("@tests/fixtures/sources/device-launch-no-link/spec.yaml").verdict() == "ok");
}

HOPPER_TEST_CASE("clusters are as large as the step or the kernel says, and the grid counts blocks") {
  const Sandbox box("cuda:0");
  for (const auto& [attribute, keys, blocks] : {std::tuple{"", ", cluster: 16", 16},
                                                {"__cluster_dims__(16)", "", 16},
                                                {"__block_size__((16, 1, 1), (4, 1, 1))", "", 4}}) {
    const std::string body =
        kiln::format("out[i] = __clusterSizeInBlocks() == {} && gridDim.x == 16 ? 2 * x[i] : 0;", blocks);
    const std::string spec = doubling_spec(body, kiln::format("grid: 16, block: 16{}", keys));
    CHECK(box.run_spec(replace_all(spec, "void k(", kiln::format("void {} k(", attribute))).verdict() == "ok");
  }
}

}  // namespace
}  // namespace kiln::test
