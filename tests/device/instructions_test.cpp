// fixtures/kernels/ptx/ runs each instruction that the host device emulates. A digest of each of its results on Hopper
// is kept as a fixture, so that the emulation is held to a GPU's answers on machines without one as well.
#include <cstring>

#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

std::vector<uint64_t> words_of(const Array& array) {
  std::vector<uint64_t> words(array.count());
  std::memcpy(words.data(), array.data(), array.bytes());
  return words;
}

void check_digests(const std::string& device) {
  const Sandbox box(device);
  REQUIRE(box.run("@tests/fixtures/kernels/ptx/instructions.yaml --no-time --output-dir .").verdict() == "ok");
  const std::vector<uint64_t> got = words_of(box.load("digests.npy"));
  const std::vector<uint64_t> wanted = words_of(box.load(source_path("tests/fixtures/kernels/ptx/digests_sm90.npy")));
  const Array results = box.load("results.npy");
  REQUIRE(got.size() == wanted.size());
  for (int64_t row = 0; row < std::ssize(got); ++row) {
    CHECK_MESSAGE(got[row] == wanted[row], "row ", row, ", from line ", results.at(row * results.shape[1]));
  }
}

HOPPER_DEVICE_TEST_CASE("each emulated instruction gives what a Hopper GPU gave") { check_digests(device); }

}  // namespace
}  // namespace kiln::test
