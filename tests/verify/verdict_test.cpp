#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

/// A spec over x[8] whose reference and variant are each one map of `out`.
std::string two_maps(std::string_view reference, std::string_view variant, std::string_view output = "[8]") {
  return kiln::format(
      "inputs: {{x: [8]}}\noutputs: {{out: {}}}\n"
      "reference: {{steps: [{{map: (i), over: [8], code: '{}'}}]}}\n"
      "variants: {{v: {{steps: [{{map: (i), over: [8], code: '{}'}}]}}}}\n",
      output, reference, variant);
}

DEVICE_TEST_CASE("TF32-grade error is wrong") {
  const Outcome outcome = Sandbox(device).run_spec(doubling_spec("out[i] = 2.002f * x[i];"));
  CHECK(outcome["status"] == "wrong_result");
  CHECK(outcome.number("outputs/out/tolerance_used") > 1);
  CHECK(outcome["timing/median_us"].empty());
}

DEVICE_TEST_CASE("a kernel cannot rely on what was in its output") {
  CHECK(Sandbox(device).run_spec(doubling_spec("out[i] += 2 * x[i];"))["status"] == "wrong_result");
  // Even when the right answer is the first poison.
  const std::string spec = two_maps("out(i) = 0xa5;", "", "{shape: [8], dtype: u8}");
  CHECK_HAS(Sandbox(device).run_spec(spec).verdict(), "was never written");
}

DEVICE_TEST_CASE("a write on either side of a tensor is caught") {
  for (const char* stray : {"out[-1] = 0;", "out[n] = 0;"}) {
    const Outcome outcome = Sandbox(device).run_spec(doubling_spec(kiln::format("out[i] = 2 * x[i]; {}", stray)));
    CHECK(outcome["status"] == "runtime_error");
    CHECK_HAS(outcome.verdict(), "of 'out', which has 1024 bytes");
  }
}

DEVICE_TEST_CASE("a fault or a long kernel ends the run with its status") {
  const Sandbox box(device);
  CHECK_HAS(box.run_spec(doubling_spec("out[i + (1LL << 40)] = 1;")).verdict(), "runtime_error: spec.yaml:");
  const Outcome slow =
      box.run_spec(doubling_spec("for (const auto start = clock64(); clock64() - start < 5e9;) {}"), "--timeout 0.3");
  CHECK(slow.code == 4);
  CHECK_HAS(slow.verdict(), "timed out after 0.3 s (--timeout)");
}

DEVICE_TEST_CASE("a broken reference is never ok") {
  const Sandbox box(device);
  CHECK_HAS(box.run_spec(two_maps("out(i) = sqrt(-1 - x(i) * x(i));", "out(i) = 0;")).verdict(),
            "has NaN in 8 elements");
  for (const char* output : {"[8]", "{shape: [8], dtype: i32}"}) {
    CHECK_HAS(box.run_spec(two_maps("if (i != 5) out(i) = 1;", "out(i) = 1;", output)).verdict(),
              "in the reference: 1 element of 'out' never written, the first at [5]");
  }
}

DEVICE_TEST_CASE("an ill-conditioned problem gets the reference's own error, up to a cap") {
  const Sandbox box(device);
  const auto cancelling = [&](const char* offset, const char* extra, const char* output = "[8]") {
    const std::string code = kiln::format("volatile real sum = x(i) + real({0}); out(i) = sum - real({0})", offset);
    return box.run_spec(two_maps(code + ";", code + extra + ";", output), "--seed 1");
  };
  const Outcome widened = cancelling("30000", "");
  CHECK(widened.verdict() == "ok");
  CHECK_HAS(widened.output, "atol for 'out' was widened");
  CHECK(cancelling("30000", " + real(0.04)")["status"] == "wrong_result");
  CHECK(cancelling("30000", "", "{shape: [8], atol: 1e-5}")["status"] == "wrong_result");
  CHECK_HAS(cancelling("1e7", "").verdict(), "ill-conditioned: use f64");
}

TEST_CASE("a check that says little is flagged") {
  const Sandbox box;
  CHECK_HAS(box.run_spec(two_maps("out(i) = x(i);", "out(i) = 0;", "{shape: [8], atol: 100}")).output,
            "all zeros would pass");
  const Outcome unchecked = box.run_spec("outputs: {out: [4]}\nvariants: {v: {steps: []}}");
  CHECK(unchecked["checked"] == "false");
  CHECK_HAS(unchecked.output, "unchecked");
  CHECK_HAS(box.run_spec("outputs: {out: [4]}\nvariants: {v: {when: 0, steps: []}}").verdict(), "does not apply");
}

DEVICE_TEST_CASE("verify judges answers that are not unique") {
  const auto picking = [&](const char* index) {
    return Sandbox(device).run_spec(kiln::format(R"(
inputs: {{x: {{shape: [8], init: {{uniform: [0, 1], sorted: true}}}}}}
outputs: {{best: {{shape: [1], dtype: i32}}}}
verify:
  temps: {{beaten: {{shape: [8], dtype: bool}}}}
  errors: {{beaten: another is larger}}
  steps: [{{map: beaten(i), code: "return x(i) > x(best(0));"}}]
variants: {{v: {{steps: [{{fill: {{tensor: best, value: {}}}}}]}}}})",
                                                 index));
  };
  CHECK(picking("7").verdict() == "ok");
  CHECK(picking("5").verdict() == "wrong_result: spec.yaml:6: in verify: another is larger at index 6 (beaten is 1)");
}

TEST_CASE("files give inputs and expected values, and prepare leaves them alone") {
  const Sandbox box;
  box.save("x.npy", DType::f64, {3}, {1, 2, 3});
  box.save("y.npy", DType::f64, {3}, {2, 4, 6});
  const std::string spec = R"(
dims: {N: 9}
inputs: {x: {shape: [N], init: {file: x.npy}}, twin: [N]}
prepare: {steps: [{fill: {tensor: x, value: 5}}, {copy: {from: x, to: twin}}]}
outputs: {y: [N]}
expect: {y: y.npy}
variants: {v: {steps: [{map: y(i), code: "return x(i) + twin(i);"}]}})";
  const Outcome outcome = box.run_spec(spec);
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["dims/N"] == "3");
  CHECK_HAS(outcome.output, "'x' was converted from f64 to f32");
  CHECK(box.run("spec.yaml --expect y=x.npy")["status"] == "wrong_result");
  CHECK_HAS(box.run("spec.yaml -DN=4").verdict(), "the file has shape [3], but 'x' is [N] (N = 4)");
  CHECK_HAS(box.run("spec.yaml --output-dir .").verdict(), "would be written over this file");
}

TEST_CASE("seeds are fresh and replayable") {
  const Sandbox box;
  const Outcome first = box.run("@examples/saxpy.yaml --output-dir a");
  CHECK(first["seed"] != box.run("@examples/saxpy.yaml --output-dir b")["seed"]);
  CHECK(box.run("@examples/saxpy.yaml --output-dir c --seed " + first["seed"]).verdict() == "ok");
  CHECK(read_file(box.path("a/out.npy")) == read_file(box.path("c/out.npy")));
  CHECK(read_file(box.path("a/out.npy")) != read_file(box.path("b/out.npy")));
}

}  // namespace
}  // namespace kiln::test
