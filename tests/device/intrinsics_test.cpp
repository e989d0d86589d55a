// fixtures/kernels/intrinsics.cu calls each function that the host device supplies. Its results on Hopper are kept as
// a fixture, so that the emulation is held to a GPU's answers on machines without one as well.
#include <algorithm>
#include <cmath>

#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

Array run_intrinsics(const std::string& device) {
  const Sandbox box(device);
  REQUIRE(box.run("@tests/fixtures/kernels/intrinsics.yaml --no-time --output-dir .").verdict() == "ok");
  return box.load("results.npy");
}

/// A row is a source line, a tolerance, and then a value for each thread.
void check_agreement(const Array& host, const Array& gpu) {
  REQUIRE(to_string(host.shape) == to_string(gpu.shape));
  const int64_t width = host.shape[1];
  int rows = 0;
  for (; rows < host.shape[0] && host.at(rows * width) != 0; ++rows) {
    const std::vector<double> got = host.values(rows * width, width);
    const std::vector<double> wanted = gpu.values(rows * width, width);
    // The line is only a label: the two compilers number a macro call of several lines differently.
    for (int64_t i = 1; i < width; ++i) {
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      if (std::abs(got[i] - wanted[i]) <= got[1] * std::max(std::abs(wanted[i]), 1.0) && std::isfinite(wanted[i]))
        continue;
      FAIL_CHECK(kiln::format("intrinsics.cu:{} (row {}), thread {}: {} on the host, {} on the GPU", got[0], rows,
                              i - 2, got[i], wanted[i]));
      break;
    }
  }
  CHECK(rows == 392);  // every call in intrinsics.cu
}

TEST_CASE("emulated intrinsics give what a Hopper GPU gave" * doctest::skip(!has_recent_toolkit())) {
  check_agreement(run_intrinsics("host"), Sandbox().load(source_path("tests/fixtures/kernels/intrinsics_sm90.npy")));
}

TEST_CASE("emulated intrinsics give what this GPU gives (GPU)" * doctest::test_suite("gpu") *
          doctest::skip(!has_gpu() || !has_recent_toolkit())) {
  check_agreement(run_intrinsics("host"), run_intrinsics("cuda:0"));
}

}  // namespace
}  // namespace kiln::test
