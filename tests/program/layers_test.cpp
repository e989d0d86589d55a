#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

TEST_CASE("the build refuses an include that goes against the layers") {
  const Sandbox box;
  const auto check = [&] {
    return box.shell(
        kiln::format("cmake -DROOT=\"$PWD/tree\" '-DLAYERS=low;high' -P '{}'", source_path("cmake/CheckLayers.cmake")));
  };
  box.write("tree/high/b.cpp", "#include \"low/a.hpp\"\n#include <sys/stat.h>\n");
  CHECK(check().code == 0);
  box.write("tree/low/a.hpp", "#include \"high/b.hpp\"\n");
  box.write("tree/other/c.cpp", "");
  const Outcome refused = check();
  CHECK(refused.code != 0);
  CHECK_HAS(refused.errors, "low/a.hpp: low may not use high");
  CHECK_HAS(refused.errors, "add other to the layers");
}

}  // namespace
}  // namespace kiln::test
