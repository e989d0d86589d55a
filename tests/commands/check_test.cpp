#include <set>

#include "os/toolkit.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

constexpr const char* covering_grid = "grid: [(N + 127) / 128], block: [128]";

Outcome check_spec(const Sandbox& box, std::string_view yaml, const std::string& arguments = "") {
  box.write("spec.yaml", yaml);
  return box.ask("check", "spec.yaml " + arguments);
}

std::set<double> values_in_runs(const Outcome& outcome, const std::string& field) {
  std::set<double> values;
  for (const auto& [path, value] : outcome.fields) {
    if (path.starts_with("runs/") && path.ends_with(field)) values.insert(std::stod(value));
  }
  return values;
}

DEVICE_TEST_CASE("right kernels pass 200 trials") {
  const Sandbox box(device);
  for (const char* subject : {"@examples/saxpy.yaml", "pose_transform --variant fused --dtype bf16 -DB=3",
                              "softmax --variant three_pass -DTHREADS=64 -DM=2 --dtype f16",
                              "gp_posterior --variant library -DB=2 -DD=2 -DM=3"}) {
    const Outcome outcome = box.ask("check", std::string(subject) + " --trials 200 --seed 1");
    INFO(subject);
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome.number("checks/0/passed") >= 190);
    CHECK(outcome.number("checks/0/shapes") >= 30);
  }
}

TEST_CASE("trials take jittered and awkward sizes, scalars and scales, within what the spec allows") {
  const Sandbox box;
  const std::string spec = R"(
dims: {N: 1000, M: {default: 24, multiple_of: 4, range: [8, 40]}, F: {fixed: 3}}
constraints: [N != 2]
scalars: {a: {default: 1, range: [0.5, 4]}, c: 2}
inputs: {x: [N]}
outputs: {out: [N]}
reference: {steps: &steps [{map: out(i), code: "return a * x(i) + c;"}]}
variants: {v: {when: M != 20, steps: *steps}})";
  const Outcome outcome = check_spec(box, spec, "--trials 64 --seed 5");
  REQUIRE(outcome.verdict() == "ok");
  const std::set<double> sizes = values_in_runs(outcome, "dims/N");
  for (const double size : {1, 1000}) CHECK(sizes.contains(size));
  CHECK(!sizes.contains(2));
  CHECK((sizes.contains(1025) || sizes.contains(513)));
  CHECK((sizes.contains(1023) || sizes.contains(511)));
  CHECK(std::distance(sizes.lower_bound(850), sizes.upper_bound(1150)) > 24);
  CHECK(std::ranges::includes(std::set<double>{8, 12, 16, 24, 28, 32, 36, 40}, values_in_runs(outcome, "dims/M")));
  CHECK(values_in_runs(outcome, "dims/F") == std::set<double>{3});
  CHECK(values_in_runs(outcome, "scalars/c") == std::set<double>{2});
  const std::set<double> scalars = values_in_runs(outcome, "scalars/a");
  CHECK((scalars.size() > 30 && *scalars.begin() == 0.5 && *scalars.rbegin() == 4));
  CHECK(values_in_runs(outcome, "input_scale") == std::set<double>{1e-6, 1e-3, 1.0 / 16, 4, 32, 256});

  CHECK(values_in_runs(box.ask("check", "spec.yaml --trials 64 --seed 5"), "dims/N") == sizes);
  CHECK(values_in_runs(box.ask("check", "spec.yaml -DN=7"), "dims/N") == std::set<double>{7});
}

DEVICE_TEST_CASE("a failure that run misses is found, shrunk and replayed") {
  const Sandbox box(device);
  box.write("my spec.yaml", doubling_spec("if (i < (n > 40 ? n / 4 * 4 : n)) out[i] = 2 * x[i];", covering_grid));
  CHECK(box.shell("kiln run 'my spec.yaml' --device " + device).code == 0);
  const Outcome outcome = box.shell("kiln check 'my spec.yaml' --json --seed 1 --device " + device);
  CHECK(outcome.code == 1);
  CHECK(outcome["checks/0/smallest/dims/N"] == "65");
  CHECK(outcome.findings("checks/0/failure/") == " repair never_written tail ");

  const Outcome replayed = box.shell(outcome["checks/0/replay"] + " --json");
  CHECK(replayed["error/message"] == outcome["checks/0/smallest/error/message"]);
  CHECK(replayed["runs/0/dims/N"] == "65");
}

DEVICE_TEST_CASE("varied values find a scalar that was written in, and an exponential that overflows") {
  const Sandbox box(device);
  const auto spec = [](const char* mine) {
    return kiln::format(R"(
scalars: {{a: {{default: 2, range: [1, 3]}}}}
inputs: {{x: [64]}}
outputs: {{out: [64]}}
reference: {{steps: [{{map: out(i), code: "return a * tanh(x(i));"}}]}}
variants: {{v: {{steps: [{{map: out(i), code: "return {};"}}]}}}})",
                        mine);
  };
  CHECK_HAS(check_spec(box, spec("2 * tanh(x(i))"), "--seed 1").findings("checks/0/failure/"), "scalar_ignored");
  const Outcome overflow = check_spec(box, spec("a * (exp(2 * x(i)) - 1) / (exp(2 * x(i)) + 1)"), "--seed 1");
  CHECK(overflow["checks/0/failure/diagnosis/0/worst/0/got"] == "nan");
  CHECK_HAS(overflow["checks/0/replay"], "--input-scale 32");
}

DEVICE_TEST_CASE("ties are tried, unless the problem leaves them out") {
  const Sandbox box(device);
  const std::string spec = read_file(source_path("tests/fixtures/verdicts/ties_never_tried.yaml"));
  const Outcome outcome = check_spec(box, spec, "--seed 1");
  CHECK(outcome["checks/0/failure/pattern"] == "ties");
  CHECK(box.shell(outcome["checks/0/replay"] + " --json")["status"] == "wrong_result");
  CHECK(check_spec(box, spec + "patterns: [negative]\n", "--seed 1").verdict() == "ok");
  CHECK_HAS(check_spec(box, spec + "patterns: [tie]\n").verdict(), "unknown pattern 'tie'");
}

DEVICE_TEST_CASE("the top of a range is tried") {
  const Sandbox box(device);
  const Outcome outcome = box.ask("check", "@tests/fixtures/verdicts/top_of_range_never_tried.yaml --seed 1");
  CHECK(outcome["checks/0/failure/dims/N"] == "4096");
  CHECK(outcome["checks/0/smallest/dims/N"] == "1025");
}

GPU_TEST_CASE("an index that overflows int is found where the range allows it") {
  const auto spec = [](const char* type) {
    return kiln::format(R"yaml(dims: {{R: {{default: 4096, range: [1, 1 << 24]}}, C: {{fixed: 256}}}}
dtypes: [f16]
inputs: {{x: [R, C]}}
outputs: {{y: [R, C]}}
reference: {{steps: [{{map: "y(r, c)", code: "return -x(r, c);"}}]}}
variants: {{v: {{steps: [{{map: "y(r, c)", code: "return -x({}(r * C) / C, c);"}}]}}}})yaml",
                        type);
  };
  const Sandbox box("cuda:0");
  CHECK(*values_in_runs(check_spec(box, spec("(long long)"), "--trials 96"), "dims/R").rbegin() > 1 << 23);
  CHECK(check_spec(box, spec("int"), "--trials 96").number("checks/0/failure/dims/R") > 1 << 23);
}

DEVICE_TEST_CASE("a missing barrier that changes no result is found on the host device") {
  const auto check_with = [&](const char* barrier) {
    const std::string body = kiln::format(
        "__shared__ int staged[128]; staged[threadIdx.x] = i; {}\n"
        "if (staged[127 - threadIdx.x] != -123456789 && i < n) out[i] = 2 * x[i];",
        barrier);
    return check_spec(Sandbox(device), doubling_spec(body, covering_grid), "--trials 8");
  };
  const Outcome right = check_with("__syncthreads();");
  CHECK(right.verdict() == "ok");
  CHECK(right["checks/0/emulated_trials"] == (device == "host" ? "" : "2"));
  CHECK_HAS(check_with("")["checks/0/replay"], "--device host");
}

DEVICE_TEST_CASE("threads may return before a barrier on a GPU, and on the host if that is allowed") {
  const auto check_with = [&](const char* barrier, const char* flags) {
    const std::string body = kiln::format(
        "__shared__ float factor; if (i >= n) return;\n"
        "if (threadIdx.x == 0) factor = n < 1 << 30 ? 2 : 0; {} out[i] = factor * x[i];",
        barrier);
    return check_spec(Sandbox(device), doubling_spec(body, covering_grid), std::string("--trials 8 ") + flags);
  };
  CHECK(check_with("__syncthreads();", "")["status"] == (device == "host" ? "runtime_error" : "ok"));
  CHECK(check_with("__syncthreads();", "--allow-early-returns").verdict() == "ok");
  const Outcome racy = check_with("", "--allow-early-returns");
  CHECK(racy["status"] == "wrong_result");
  if (device == "host") CHECK_HAS(racy.output, "race on byte 0");
}

DEVICE_TEST_CASE("a stray read that changes no result is caught on either side") {
  for (const char* index : {"n + 9000", "-9000", "n", "-1"}) {
    const std::string body =
        kiln::format("if (i < n) out[i] = 2 * x[i]; if (((const volatile float*)x)[{}] == 123) out[0] = 0;", index);
    const Outcome outcome = check_spec(Sandbox(device), doubling_spec(body, covering_grid));
    INFO(index);
    CHECK(outcome["status"] == "runtime_error");
    CHECK_HAS(outcome["checks/0/smallest/error/message"], "'x'");
    CHECK(outcome["checks/0/smallest/error/line"] == "14");
  }
}

TEST_CASE("a check that judges nothing is never ok") {
  const Sandbox box;
  CHECK_HAS(check_spec(box, "outputs: {out: [4]}\nvariants: {v: {steps: []}}").verdict(), "nothing to check against");
  const std::string spec = doubling_spec("if (i < n) out[i] = 2 * x[i];", covering_grid);
  CHECK_HAS(check_spec(box, replace_all(spec, "  mine:\n", "  mine:\n    when: N < 0\n")).verdict(),
            "invalid_input: spec.yaml:: no trial could be run");
  CHECK(check_spec(box, spec, "--trials 0").code == 2);
  CHECK_HAS(check_spec(box, spec, "--sanitize").verdict(), "unsupported: :: --sanitize needs a GPU");
}

TEST_CASE("--sanitize finds a race that gives right results (GPU)" * doctest::test_suite("gpu") *
          doctest::skip(!has_gpu() || !find_toolkit().program("compute-sanitizer"))) {
  const Sandbox box("cuda:0");
  const char* racy = "__shared__ volatile float two; two = 2 + (n < 0) * i;\nif (i < n) out[i] = two * x[i];";
  const Outcome outcome = check_spec(box, doubling_spec(racy, covering_grid), "--sanitize --trials 2");
  CHECK_HAS(outcome.verdict(), "runtime_error: spec.yaml:1");
  CHECK_HAS(outcome.verdict(), "racecheck: ");
  CHECK(outcome["checks/0/sanitized/0"] == "memcheck");

  const Outcome clean = box.ask("check", "@examples/saxpy.yaml --sanitize --trials 2");
  CHECK(clean.verdict() == "ok");
  CHECK(clean["checks/0/sanitized/2"] == "synccheck");
}

}  // namespace
}  // namespace kiln::test
