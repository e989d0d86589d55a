// Bounds that a wrong kernel cannot meet, and that a right one can.
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

std::string verdict_fixture(const std::string& name) {
  return read_file(source_path("tests/fixtures/verdicts/" + name + ".yaml"));
}

/// A problem over x[N] whose reference and variant each give `out(i)` by one expression.
std::string elementwise(std::string_view reference, std::string_view variant, std::string_view output = "[N]",
                        std::string_view keys = "") {
  return kiln::format(R"yaml(dims: {{N: 4096}}
inputs: {{x: [N]}}
outputs: {{out: {}}}
reference: {{steps: [{{map: out(i), code: "return {};"}}]}}
variants: {{v: {{steps: [{{map: out(i), code: "return {};"}}]}}}}
{})yaml",
                      output, reference, variant, keys);
}

DEVICE_TEST_CASE("an output that is updated in place is judged by its change") {
  const Sandbox box(device);
  const Outcome ignored = box.run_spec(verdict_fixture("in_place_update_ignored"));
  CHECK_HAS(ignored.verdict(), "wrong_result");
  CHECK(ignored["diagnosis/0/findings/0/kind"] == "never_written");
  CHECK(ignored["outputs/p/judged_by_change"] == "true");

  const char* step = "out(i) - real(1e-4) * x(i)";
  const char* in_place = "{shape: [N], init: normal}";
  CHECK(box.run_spec(elementwise(step, step, in_place)).verdict() == "ok");
  CHECK(box.run_spec(elementwise(step, "out(i) + real(1e-4) * x(i)", in_place))["status"] == "wrong_result");
  const Outcome lost = box.run_spec(elementwise(step, step, in_place, "dtypes: [bf16]"));
  CHECK(lost.verdict() == "ok");
  const char* tiny_step = "out(i) * (1 - real(1e-9) * x(i))";
  CHECK_HAS(box.run_spec(elementwise(tiny_step, tiny_step, in_place)).output, "leaving 'out' unchanged would pass");
}

DEVICE_TEST_CASE("a few huge values do not excuse the rest, and a copy that would pass is pointed out") {
  const Sandbox box(device);
  CHECK(box.run_spec(verdict_fixture("heavy_tail_atol"), "--seed 1")["status"] == "wrong_result");
  CHECK(box.run_spec(elementwise("exp(8 * x(i))", "exp(8 * x(i))")).verdict() == "ok");
  const Outcome copy = box.run_spec(verdict_fixture("identity_passes_as_relu"));
  CHECK(copy.verdict() == "ok");
  CHECK_HAS(copy["warnings/0"], "a copy of 'x' would pass for 'out'");
}

TEST_CASE("a few values that are near zero by chance keep the bound that other seeds give them") {
  const Sandbox box;
  // The first element of x is within 0.01 of zero at this seed.
  const auto run = [&](const char* error) {
    return box.run_spec(elementwise("x(i)", kiln::format("x(i) + {}", error), "[1]"), "--seed 76");
  };
  const Outcome close = run("5e-5");
  CHECK(close.verdict() == "ok");
  CHECK_HAS(close.output, "other seeds give larger values");
  CHECK(run("5e-4")["status"] == "wrong_result");
}

DEVICE_TEST_CASE("integers honour atol, and are printed in full") {
  const Sandbox box(device);
  const std::string quantiser = verdict_fixture("integer_atol_ignored");
  CHECK(box.run_spec(quantiser).verdict() == "ok");
  CHECK(box.run_spec(replace_all(quantiser, ", atol: 1", ""))["status"] == "wrong_result");
  CHECK(box.run_spec(replace_all(quantiser, "x[i] * 100", "x[i] * 103"))["status"] == "wrong_result");
  CHECK_HAS(box.run_spec(verdict_fixture("i64_printed_rounded"), "--seed 1").verdict(),
            "is 1152921504606847044 and should be 1152921504606847043");
}

TEST_CASE("one element that the reference gets wrong in float does not excuse a trial that is wrong in all") {
  const Sandbox box;
  box.write("spec.yaml", R"yaml(dims: {N: 1000}
inputs: {x: [N]}
outputs: {y: [N]}
reference: {steps: [{map: y(i), code: "return i == 0 ? x(i) + real(1e8) - real(1e8) : x(i);"}]}
variants: {v: {steps: [{map: y(i), code: "return N == 1000 ? x(i) : x(i) + 1e-3f;"}]}}
)yaml");
  CHECK(box.ask("check", "spec.yaml --trials 2 --seed 1 --skip-repair")["status"] == "wrong_result");
}

TEST_CASE("a problem can allow a few mismatches, but not unwritten ones") {
  const Sandbox box;
  const std::string strict = verdict_fixture("rounding_flips");
  CHECK_HAS(box.run_spec(strict, "--seed 30").verdict(), "wrong in 1 of 65536 elements");
  const std::string lenient = replace_all(strict, "{y: [N]}", "{y: {shape: [N], mismatches: 1e-4}}");
  const Outcome allowed = box.run_spec(lenient, "--seed 30");
  CHECK(allowed.verdict() == "ok");
  CHECK(allowed["outputs/y/allowed_mismatches"] == "7");
  CHECK(box.run_spec(replace_all(lenient, "if (i < n)", "if (i < n - 1)"))["status"] == "wrong_result");
  // At this seed the reference itself flips an element in float, by as much as this kernel is off in half of them.
  CHECK(box.run_spec(replace_all(lenient, "rintf", "floorf"), "--seed 50")["status"] == "wrong_result");
  CHECK_HAS(box.run_spec(replace_all(lenient, "1e-4", "-1")).verdict(), "'mismatches' is a count or a share");
}

DEVICE_TEST_CASE("NaN matches NaN where the problem says so, and infinity a value beyond the dtype") {
  const Sandbox box(device);
  const std::string logarithm = verdict_fixture("reference_nan");
  CHECK_HAS(box.run_spec(logarithm).verdict(), "give the output 'equal_nan: true'");
  const std::string stated = replace_all(logarithm, "{out: [N]}", "{out: {shape: [N], equal_nan: true}}");
  CHECK(box.run_spec(stated).verdict() == "ok");
  CHECK(box.run_spec(replace_all(stated, "logf(x[i])", "logf(fabsf(x[i]))"))["status"] == "wrong_result");
  CHECK(box.run_spec(replace_all(stated, "if (i < n)", "if (i < n && x[i] > 0)"))["status"] == "wrong_result");
  for (const char* name : {"overflow", "inf"}) CHECK(box.run_spec(verdict_fixture(name)).verdict() == "ok");
  CHECK(box.run_spec(verdict_fixture("false_negated_for_inf")).findings() == " finite ");
}

DEVICE_TEST_CASE("a NaN pivot is an error") {
  CHECK_HAS(Sandbox(device).run_spec(verdict_fixture("nan_pivot")).verdict(),
            "runtime_error: spec.yaml:15: 'a' is not positive definite in batch entry 0 (pivot 4)");
}

DEVICE_TEST_CASE("ill-conditioning is allowed for in f64") {
  std::string arguments = "gp_posterior --variant library -Dnoise=1e-10 -Dlengthscale=10";
  for (const char* name : {"x_train", "y_train", "x_test"})
    arguments += kiln::format(" --input {0}=@tests/fixtures/verdicts/close_points/{0}.npy", name);
  const Outcome outcome = Sandbox(device).run(arguments);
  CHECK(outcome.verdict() == "ok");
  CHECK_HAS(outcome.output, "is ill-conditioned");
}

TEST_CASE("only a problem can allow a lower precision, and its bound follows the inputs' scale") {
  const Sandbox box;
  const char* rounded = "3 * __uint_as_float((__float_as_uint(x(i)) + 0x1000) & ~0x1fffu)";
  CHECK(box.run_spec(elementwise("3 * x(i)", rounded))["status"] == "wrong_result");
  for (const char* scale : {"1", "1000", "0.001"}) {
    const std::string arguments = kiln::format("--input-scale {}", scale);
    CHECK(box.run_spec(elementwise("3 * x(i)", rounded, "[N]", "precision: tf32"), arguments).verdict() == "ok");
    CHECK(box.run_spec(elementwise("3 * x(i)", "real(3.05) * x(i)", "[N]", "precision: tf32"), arguments)["status"] ==
          "wrong_result");
  }
  CHECK(box.run_spec("problem: matmul\nprecision: tf32\nvariants: {v: {steps: []}}")["status"] == "invalid_input");
  CHECK_HAS(box.run_spec(elementwise("1", "1", "[N]", "precision: i8")).verdict(), "'precision' is tf32 or one of");
}

GPU_TEST_CASE("a TF32 product passes where the problem allows it, at every scale") {
  const Sandbox box("cuda:0");
  box.write("wmma.cu", read_file(source_path("tests/fixtures/verdicts/wmma.cu")));
  CHECK(box.run_spec(verdict_fixture("wmma"), "--variant tf32")["status"] == "wrong_result");
  for (const std::string& spec : {verdict_fixture("wmma") + "precision: tf32\n", verdict_fixture("wmma_stated")}) {
    box.write("spec.yaml", spec);
    // Seeded, since at K = 16 a rare draw truly exceeds the stated bound.
    CHECK(box.ask("check", "spec.yaml --variant tf32 --seed 7").verdict() == "ok");
  }
}

GPU_TEST_CASE("NVIDIA_TF32_OVERRIDE does not alter library steps") {
  Sandbox box("cuda:0");
  box.variables.emplace_back("NVIDIA_TF32_OVERRIDE=1");
  const Outcome outcome =
      box.run_spec("problem: matmul\nvariants: {v: {steps: [{gemm: {a: a, b: b, c: c}}]}}", "--dtype f32");
  CHECK(outcome.number("outputs/c/tolerance_used") < 0.1);
}

TEST_CASE("an 8-bit output may be one rounding off, saturates, and is otherwise held to its values") {
  const Sandbox box;
  const char* output = "{shape: [N], dtype: f8_e4m3}";
  CHECK(box.run_spec(elementwise("300 * x(i)", "300 * x(i)", output)).verdict() == "ok");
  CHECK(box.run_spec(elementwise("x(i)", "x(i)", output)).verdict() == "ok");
  CHECK(box.run_spec(elementwise("x(i)", "x(i) + real(0.05)", output))["status"] == "wrong_result");
}

/// Rows that are independent, with a reference that needs 4 TiB for them all.
std::string with_huge_reference(std::string_view variant) {
  return kiln::format(R"yaml(dims: {{R: 1 << 17, C: {{fixed: 4}}}}
inputs: {{x: [R, C]}}
outputs: {{y: [R, C]}}
reference:
  temps: {{unused: [R, R, 32]}}
  steps: [{{map: "y(r, c)", code: "return x(r, c) - x(r, 0);"}}]
variants: {{v: {{steps: [{{map: "y(r, c)", code: "return {};"}}]}}}})yaml",
                      variant);
}

DEVICE_TEST_CASE("a problem whose reference does not fit is checked on a sample that has its edges") {
  const Sandbox box(device);
  const Outcome right = box.run_spec(with_huge_reference("x(r, c) - x(r, 0)"));
  CHECK(right.verdict() == "ok");
  CHECK(right.number("outputs/y/sampled_elements") >= 12);
  CHECK_HAS(box.run_spec(with_huge_reference("x(r, c) - x(r, r == R - 1)")).verdict(),
            "sampled elements; the worst, at [131071, ");
  CHECK(box.run_spec(with_huge_reference("x(r, c) - x(r, r % 10 == 5)"))["status"] == "wrong_result");
  // NaN is looked for everywhere.
  CHECK_HAS(box.run_spec(with_huge_reference("r == 77777 ? NAN : x(r, c) - x(r, 0)")).verdict(), "at [77777, ");
  const std::string coupled = replace_all(with_huge_reference("0"), "x(r, c) - x(r, 0)", "x(r, c) - x(0, c)");
  CHECK_HAS(box.run_spec(coupled).verdict(), "no dim has independent entries");
}

}  // namespace
}  // namespace kiln::test
