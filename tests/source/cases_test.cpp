// The small inputs of tests/fixtures/sources, each of which is ordinary CUDA.
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

std::string source_case(const std::string& file) { return "@tests/fixtures/sources/" + file; }

std::vector<std::string> cases_with_host_code() {
  std::vector<std::string> names = list_folder(source_path("tests/fixtures/sources"));
  std::erase_if(names, [](const std::string& name) { return !name.starts_with("strip-"); });
  REQUIRE(names.size() == 15);
  return names;
}

TEST_CASE("setting host code aside leaves the kernel that nvcc builds" * doctest::skip(!has_recent_toolkit())) {
  const Sandbox box;
  const auto instructions = [&](const std::string& name, const char* compiler) {
    const std::string ptx =
        box.kiln("compile --arch sm_90 --emit ptx " + source_case(name + "/spec.yaml --compiler ") + compiler).output;
    const size_t start = ptx.find(".entry _Z1kPKfPfi(");
    REQUIRE(start != std::string::npos);
    // Labels are numbered through the whole file.
    std::string kernel = ptx.substr(start, ptx.find("\n}", start) - start);
    for (const char* label : {"BB0_", "BB1_"}) kernel = replace_all(kernel, label, "");
    return kernel;
  };
  for (const std::string& name : cases_with_host_code()) {
    INFO(name);
    CHECK(box.run(source_case(name + "/spec.yaml --compiler nvrtc")).verdict() == "ok");
    CHECK(instructions(name, "nvrtc") == instructions(name, "nvcc"));
  }
}

TEST_CASE("arguments, headers and nvcc's spellings work with NVRTC") {
  const Sandbox box;
  for (const char* file :
       {"arg-enum/spec.yaml", "arg-float3/spec.yaml", "arg-pointer-array/spec.yaml", "arg-struct/spec.yaml",
        "arg-struct/flat.yaml", "default-device-keeps-host-code/spec.yaml", "device-launch-no-link/linked.yaml",
        "fill-infinity/spec.yaml", "gnu-asm-spelling/spec.yaml", "half-intrinsic-needs-include/spec.yaml",
        "host-header-brings-type-traits/spec.yaml", "include-cuda-typedefs/spec.yaml", "include-posix-header/spec.yaml",
        "infinite-scalar/default.yaml", "infinite-scalar/spec.yaml -D limit=inf", "std-max-of-list/spec.yaml",
        "u64-literal/spec.yaml", "u64-literal/hex.yaml", "uint-declared-under-if/spec.yaml"}) {
    INFO(std::string(file));
    CHECK(box.run(source_case(file) + " --compiler nvrtc").verdict() == "ok");
  }
}

TEST_CASE("NVRTC takes all of CUB, and holds a kernel to the limits of recent cards" *
          doctest::skip(!has_recent_toolkit())) {
  const Sandbox box;
  CHECK(box.run(source_case("include-cub/spec.yaml --compiler nvrtc")).verdict() == "ok");
  CHECK_HAS(box.kiln("compile --json --arch sm_90 " + source_case("too-much-static-shared/spec.yaml")).verdict(),
            "64 KiB of static shared memory, and the limit is 48 KiB");
  CHECK_HAS(box.kiln("compile --json --arch sm_100 " + source_case("vector-32a/a32.yaml")).verdict(),
            "needs a multiple of 32");
}

HOPPER_DEVICE_TEST_CASE("Hopper's instructions work, and the architecture that was built is reported") {
  const Sandbox box(device);
  for (const auto& [file, arch] : {std::pair{"dependent-launch-calls/k.yaml", "sm_90"},
                                   {"tma-tensor-map/spec.yaml", "sm_90"},
                                   {"gencode-sm90a/spec.yaml", "sm_90a"},
                                   {"wgmma-arch-reported/spec.yaml", "sm_90a"}}) {
    const Outcome outcome = box.run(source_case(file));
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["arch"] == arch);
  }
}

DEVICE_TEST_CASE("nvcc builds the parts of Thrust that NVRTC cannot, and the report says so") {
  const Sandbox box(device);
  for (const char* file : {"include-thrust-complex/spec.yaml", "thrust-algorithm-in-kernel/k.yaml"}) {
    const Outcome outcome = box.run(source_case(file));
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["kernels/0/compiler"] == "nvcc");
    CHECK_HAS(outcome.output, "nvcc built k, since NVRTC cannot");
  }
}

TEST_CASE("what cannot run is refused when it is compiled, with the cause") {
  const Sandbox box;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"arch-option-wins/wg_arch.yaml --arch sm_120", "for sm_90a, which sm_120 cannot load"},
      {"wgmma-arch-reported/spec.yaml --arch sm_80", "for sm_90a, which sm_80 cannot load"},
      {"cluster-dims/cdims.yaml", "is not a multiple of the cluster (2, 1, 1)"},
      {"cluster-dims/cdims2.yaml", "__cluster_dims__ says (2, 1, 1)"},
      {"device-launch-no-link/extern.yaml",
       "compile_error: extern.yaml:11: the symbol 'twice(float)' is used, and nothing defines it"},
      {"too-much-constant/spec.yaml", "80000 bytes of constant memory, and the limit is 64 KiB"}};
  for (const auto& [arguments, expected] : cases) {
    CHECK_HAS(box.kiln("compile --json --arch sm_90 " + source_case(arguments)).verdict(), expected);
  }
  CHECK(box.kiln("compile --json --arch sm_90 " + source_case("device-launch-no-link/spec.yaml")).verdict() == "ok");
  CHECK(box.kiln("compile --json --arch sm_90 " + source_case("callee-spills/callee.yaml"))
            .number("kernels/0/spill_bytes") > 100);
}

TEST_CASE("drafts take vectors, tables, launch bounds, headers and macros") {
  const Sandbox box;
  const std::string folder = source_path("tests/fixtures/sources/new-no-include-or-define/");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"arg-float3/poly.cu", "n, [1, 1, 1]]"},
      {"arg-pointer-array/sum.cu", "args: [[parts_0, parts_1], out, n]"},
      {"new-ignores-launch-bounds/small.cu", "block: [64]"},
      {"new-kernel-in-header/main.cu --kernel k", "kernel: k\n"},
      {"new-no-include-or-define/src/scale.cu -D GAIN=2 -I " + folder + "include", "defines: {GAIN: 2}"}};
  for (size_t i = 0; i < cases.size(); ++i) {
    REQUIRE(box.kiln(kiln::format("new draft{} --json --from {}", i, source_case(cases[i].first))).verdict() == "ok");
    CHECK_HAS(read_file(box.path(kiln::format("draft{}.yaml", i))), cases[i].second);
    CHECK(box.run(kiln::format("draft{}.yaml", i)).verdict() == "ok");
  }
}

}  // namespace
}  // namespace kiln::test
