#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

TEST_CASE("list groups the problems, filters them, and describes one in full") {
  const Sandbox box;
  CHECK(box.kiln("list").output.starts_with("core\n  cholesky "));
  const Outcome matched = box.kiln("list --json --field core --match QUATERNION");
  CHECK(matched["problems/0/name"] == "pose_transform");
  CHECK(matched["problems/0/field"] == "core");
  CHECK(matched["problems/1/name"].empty());
  CHECK_HAS(box.kiln("list softmax").output, "inputs    x[M, N]");
  CHECK_HAS(box.kiln("list --json --field cor").verdict(), "did you mean 'core'?");
  CHECK_HAS(box.kiln("list --json --match zebra").verdict(), "no problem matches 'zebra'");
  CHECK_HAS(box.kiln("list softmax --json --match x").verdict(), "not both");
}

}  // namespace
}  // namespace kiln::test
