// What Kiln says about drivers and cards that it cannot use, tried on a stand-in for the driver.
#include "os/toolkit.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

/// Every import that the fixture lacks becomes a function that succeeds and does nothing.
constexpr std::string_view build_driver = R"(
  {{ echo '#include <cuda.h>'; grep -o 'KILN_IMPORT([a-zA-Z0-9_]*)' {0}; }} | g++ -x c++ -E -P -I{1} - |
    sed -n 's/KILN_IMPORT(\([a-zA-Z0-9_]*\)) */__attribute__((weak)) int \1(void) {{ return 0; }}/gp' >rest.c
  gcc -shared -fPIC {2} rest.c -o libcuda.so.1)";

TEST_CASE("a driver or a card that cannot be used is named as the cause") {
  Sandbox box("auto");
  REQUIRE(box.shell(kiln::format(build_driver, source_path("runtime/device/cuda/driver.hpp"),
                                 find_toolkit().include_folders.front(), source_path("tests/fixtures/driver.c")))
              .errors.empty());
  const auto run_with = [&](const std::string& setting, const std::string& arguments = "spec.yaml") {
    box.variables = {"LD_LIBRARY_PATH=" + box.path(""), setting};
    return box.run(arguments);
  };
  box.write("spec.yaml",
            doubling_spec("out[threadIdx.x] = 2 * x[threadIdx.x];", "grid: [1], block: [256], shared: 160000"));
  CHECK_HAS(run_with("DRIVER_INIT=803")["notes/0"], "DRIVER_MISMATCH");
  CHECK_HAS(run_with("DRIVER_VERSION=12020")["notes/0"], "the NVIDIA driver is for CUDA 12.2");

  const Outcome unknown = run_with("DRIVER_ARCH=990");
  CHECK(unknown["status"] == "environment_error");
  CHECK_HAS(unknown.verdict(), "and not for sm_990; that GPU needs a newer toolkit");

  REQUIRE(box.kiln("bundle spec.yaml --arch sm_80 -o spec.bundle").code == 0);
  CHECK_HAS(run_with("DRIVER_ARCH=86", "spec.bundle").verdict(), "sm_86 allows 101376");
  CHECK_HAS(box.kiln("run spec.bundle").output, "Test GPU, sm_86; compiled for sm_80");
}

}  // namespace
}  // namespace kiln::test
