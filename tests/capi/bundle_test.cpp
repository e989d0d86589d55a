#include "capi/support.hpp"

namespace kiln::test {
namespace {

TEST_CASE("the library runs a bundle with no toolkit") {
  const std::string path = built_path("library-test.bundle");
  const std::string command =
      built_path("kiln") + " bundle softmax --arch host -DM=1 --range N=2:3 >/dev/null -o " + path;
  REQUIRE(std::system(command.c_str()) == 0);
  const ScopedVariable no_toolkit("KILN_CUDA_HOME", "/nowhere");

  const Runtime runtime({.device = "host", .cache_dir = ""});
  const Problem problem = runtime.load(path);
  Binding binding = problem.specialise({.dims = {{"M", 1}, {"N", 2, 3}}}).new_binding();
  const Buffer<float> x = runtime.upload<float>({5, 5, 5});
  const Buffer<float> y = runtime.allocate<float>(3);
  binding.set({{"N", 2}}).bind("x", x).bind("y", y).launch();
  CHECK(y.read()[1] == doctest::Approx(0.5));
  CHECK_HAS(refusal([&] { return problem.specialise({.dims = {{"N", 4}}, .variant = "fused"}); }),
            "the bundle has no softmax<float, 4,");
  CHECK_HAS(refusal([&] { return runtime.load("softmax").specialise(); }), "no CUDA toolkit");

  std::filesystem::remove(path);
}

}  // namespace
}  // namespace kiln::test
