// Races, reads of unset memory and missing waits, on the host device.
#include "base/text.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

/// The line of each case in races.cu.
std::map<int64_t, int> race_cases() {
  std::map<int64_t, int> lines;
  const std::string text = read_file(source_path("tests/fixtures/kernels/races.cu"));
  int number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trim(line);
    if (line.starts_with("case ")) lines[parse_integer(line.substr(5, line.find(':') - 5)).value()] = number;
  }
  return lines;
}

Outcome run_race_case(int64_t which, std::string_view flags = "") {
  return Sandbox().run(kiln::format("@tests/fixtures/kernels/races.yaml -DCASE={} {}", which, flags));
}

TEST_CASE("each race is found on its line though the output is right, and no ordered access is taken for one") {
  const std::map<int64_t, int> cases = race_cases();
  REQUIRE(cases.size() >= 84);
  for (const auto& [which, line] : cases) {
    INFO("case ", which);
    const std::string verdict = run_race_case(which).verdict();
    if (which >= 100) {
      CHECK(verdict == "ok");
    } else {
      CHECK_HAS(verdict, "runtime_error: races.cu:");
      CHECK_HAS(verdict, ": race on byte ");
      CHECK_HAS(verdict, kiln::format("races.cu:{}", line));
    }
  }
  CHECK(run_race_case(2, "--allow-races").verdict() == "ok");
}

Outcome run_body(std::string_view body, std::string_view arguments = "") {
  return Sandbox().run_spec(doubling_spec(body, "grid: [N / 128], block: [128]"), std::string(arguments));
}

TEST_CASE("a race names both lines and both threads") {
  const Outcome outcome = run_body("__shared__ float s; if (i == 5) s = x[0];\nout[i] = i == 70 ? s : 2 * x[i];");
  CHECK(outcome["status"] == "wrong_result");
  CHECK(outcome["diagnosis/0/findings/0/kind"] == "race");
  for (const char* part : {"spec.yaml:14", "spec.yaml:15", "thread (5, 0, 0) of block (0, 0, 0)",
                           "thread (70, 0, 0) of block (0, 0, 0)", "__shared__ 's'", "no barrier between them"}) {
    CHECK_HAS(outcome["error/message"], part);
  }
}

TEST_CASE("a later grid barrier does not order what lies between two others") {
  const auto run = [](const char* between) {
    const std::string body = kiln::format(
        "const auto grid = cooperative_groups::this_grid(); out[i] = 0; grid.sync();\n"
        "const float other = out[n - 1 - i]; {}\nout[i] = 2 * x[i] + 0 * other; grid.sync();",
        between);
    return Sandbox()
        .run_spec(doubling_spec(body, "grid: 8, block: 32, cooperative: true", "#include <cooperative_groups.h>"))
        .verdict();
  };
  CHECK_HAS(run(""), "race on byte");
  CHECK(run("grid.sync();") == "ok");
}

TEST_CASE("run says if it watched only the start of a launch, and check watches all of it") {
  const Sandbox box;
  box.write("spec.yaml", doubling_spec("__shared__ int s; if (i >= n - 2) s = i; __syncthreads();\n"
                                       "out[i] = i == n - 1 && s == 0 ? 0 : 2 * x[i];",
                                       "grid: [N / 128], block: [128]"));
  const Outcome quick = box.run("spec.yaml -DN=393216");
  CHECK(quick.verdict() == "ok");
  CHECK_HAS(quick.output, "races were looked for only at the start of the launch");
  CHECK_HAS(box.ask("check", "spec.yaml -DN=393216 --trials 1").verdict(), "of block (3071, 0, 0)");
}

TEST_CASE("run stops watching a block that goes on for long, and says so") {
  const Sandbox box;
  box.write("spec.yaml", doubling_spec("for (int j = i; j < n; j += 128) out[j] = 2 * x[j];\n"
                                       "if (i == 127) out[n - 128] = out[n - 128 + (n < 0)];",
                                       "grid: [1], block: [128]"));
  CHECK_HAS(box.run("spec.yaml -DN=4194304").output, "races were looked for only at the start of the launch");
  CHECK_HAS(box.ask("check", "spec.yaml -DN=4194304 --trials 1").verdict(), "race on byte");
}

TEST_CASE("beyond the blocks that it watches, run still tries another order") {
  const Sandbox box;
  box.write("spec.yaml",
            doubling_spec("out[i] = 2 * x[i]; if (i == n - 100) out[n - 1] = 1e9;", "grid: [N / 128], block: [128]"));
  CHECK_HAS(box.run("spec.yaml -DN=393216").verdict(), "it passed with the threads in another order");
}

TEST_CASE("run tries unset shared memory as NaN, as a large number and as a large negative one") {
  for (const std::string extreme : {"fmaxf", "fminf"}) {
    const std::string body = "__shared__ volatile float s[128]; out[i] = " + extreme + "(2 * x[i], s[threadIdx.x]);";
    CHECK(run_body(body)["diagnosis/0/findings/0/kind"] == "unset_read");
  }
}

TEST_CASE("on the host, a kernel that keeps its answer in a variable is given new inputs") {
  const Outcome outcome =
      Sandbox().run_spec(doubling_spec("if (kept[i] == 0) kept[i] = 2 * x[i];\nout[i] = kept[i];",
                                       "grid: [N / 128], block: [128]", "__device__ float kept[256];"));
  CHECK(outcome["status"] == "wrong_result");
  CHECK_HAS(outcome.verdict(), "new inputs");
}

TEST_CASE("a read of unset memory is placed if it changes a result, and is let be if not") {
  const Outcome outcome = run_body(
      "__shared__ volatile float s[128], t[128]; if (threadIdx.x < 100) s[threadIdx.x] = 0;\n"
      "const float unused = t[threadIdx.x];\nout[i] = 2 * x[i] + fmaxf(s[threadIdx.x], n < 0 ? unused : 0);");
  CHECK(outcome["diagnosis/0/findings/0/kind"] == "unset_read");
  CHECK_HAS(outcome["error/message"],
            "spec.yaml:16, thread (100, 0, 0) of block (0, 0, 0) reads byte 400 of __shared__ 's'");
  CHECK(run_body("__shared__ volatile float s[128]; const float unused = s[threadIdx.x];\n"
                 "out[i] = n < 0 ? unused : 2 * x[i];")
            .verdict() == "ok");

  const Outcome temp = Sandbox().run_spec(R"yaml(inputs: {x: [8]}
outputs: {y: [8]}
reference: {steps: [{map: y(i), code: "return x(i);"}]}
variants:
  mine:
    temps: {half_set: [8]}
    steps:
      - {fill: {tensor: "half_set[:4]", value: 0}}
      - {map: y(i), code: "return x(i) + half_set(i);"}
)yaml");
  CHECK_HAS(temp["error/message"], "spec.yaml:9, thread (4, 0, 0) of block (0, 0, 0) reads byte 16 of 'half_set'");
}

TEST_CASE("a copy lands only at its wait") {
  const std::string copy =
      "__shared__ float s[128]; const unsigned to = __cvta_generic_to_shared(s + threadIdx.x);\n"
      "asm volatile(\"cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group; cp.async.wait_group PENDING;\"\n"
      "             :: \"r\"(to), \"l\"(x + i) : \"memory\");\nout[i] = 2 * s[threadIdx.x];";
  CHECK(run_body(replace_all(copy, "PENDING", "0")).verdict() == "ok");
  const std::string verdict = run_body(replace_all(copy, "PENDING", "1")).verdict();
  CHECK_HAS(verdict, "wrong_result");
  CHECK_HAS(verdict, "spec.yaml:16, which has not been waited for");
}

TEST_CASE("a wgmma's sums arrive only at its wait") {
  const std::string product =
      "__shared__ __align__(128) int zeros[128]; zeros[threadIdx.x] = 0; __syncthreads(); float d[4] = {2, 2, 2, 2};\n"
      "const unsigned long long at = __cvta_generic_to_shared(zeros) / 16;\n"
      "asm volatile(\"wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%0,%1,%2,%3}, %4, "
      "%4,\"\n"
      "  \" 1, 1, 1; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned PENDING;\"\n"
      "  : \"+f\"(d[0]), \"+f\"(d[1]), \"+f\"(d[2]), \"+f\"(d[3]) : \"l\"(at) : \"memory\");\nout[i] = d[3] * x[i];";
  CHECK(run_body(replace_all(product, "PENDING", "0")).verdict() == "ok");
  CHECK(run_body(replace_all(product, "PENDING", "1"))["status"] == "wrong_result");
}

TEST_CASE("mistakes with mbarriers and clusters are named") {
  const std::string declares = "__shared__ long long state; const unsigned at = __cvta_generic_to_shared(&state);\n";
  const std::string waits =
      "asm volatile(\"{ .reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra L; }\" :: \"r\"(at));";
  CHECK_HAS(run_body(declares + waits).verdict(),
            "spec.yaml:15: the mbarrier at byte 0 of __shared__ 'state' is used before");
  const std::string sets_up = "asm volatile(\"mbarrier.init.shared.b64 [%0], 1;\" :: \"r\"(at)); __syncthreads();\n";
  CHECK_HAS(run_body(declares + sets_up + waits).verdict(), "spec.yaml:16: this mbarrier's phase never ends");
  const std::string reads_other =
      "asm volatile(\"{ .reg .b32 a; mapa.shared::cluster.u32 a, %1, 0; ld.shared::cluster.f32 %0, [a]; }\"\n"
      "  : \"=f\"(out[i]) : \"r\"(at));";
  CHECK_HAS(Sandbox().run_spec(doubling_spec(declares + reads_other, "grid: 2, block: 128, cluster: 2")).verdict(),
            "the shared memory of block (0, 0, 0) is used after that block has ended");
}

}  // namespace
}  // namespace kiln::test
