#include <filesystem>

#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

Outcome compile(const Sandbox& box, std::string_view yaml, const std::string& flags = "") {
  box.write("spec.yaml", yaml);
  return box.kiln("compile spec.yaml --json " + flags);
}

std::string file_spec(std::string_view keys = "args: [out]") {
  return kiln::format(
      "outputs: {{out: [8]}}\nvariants:\n  v:\n    steps:\n"
      "      - {{kernel: k, source: k.cu, grid: 1, block: 1, {}}}\n",
      keys);
}

DEVICE_TEST_CASE("only what a change specialises is compiled again") {
  Sandbox box(device);
  box.use_own_cache();
  const auto origin = [&](const std::string& arguments) {
    return box.run(arguments + " --no-check --no-time")["kernels/0/cache"];
  };
  CHECK(box.run("gp_posterior -DN=20")["kernels/0/cache"] == "compiled");
  const Outcome second = box.run("gp_posterior -DN=20");
  CHECK(second["kernels/0/cache"] == "disk");
  CHECK_FALSE(contains(second.output, "\"compiled\""));
  CHECK(origin("gp_posterior -DN=20 -DB=3 -Dnoise=0.5") == "disk");
  CHECK(origin("gp_posterior -DN=25") == "compiled");
  CHECK(origin("@examples/saxpy.yaml") == "compiled");
  CHECK(origin("@examples/saxpy.yaml -DN=77") == "disk");
}

TEST_CASE("the key covers every header and option, and no path") {
  Sandbox box;
  box.use_own_cache();
  const auto origin = [&](const std::string& arguments) {
    return box.kiln("compile --json " + arguments)["kernels/0/cache"];
  };
  for (const std::string folder : {"one/", "elsewhere/two/"}) {
    box.write(folder + "s.yaml", file_spec("args: [out], include_dirs: [lib]"));
    box.write(folder + "k.cu", "#include \"sub/outer.cuh\"\n__global__ void k(float* out) { *out = VALUE; }");
    box.write(folder + "sub/outer.cuh", "#define INNER \"inner.cuh\"\n#include INNER");
    box.write(folder + "lib/inner.cuh", "#define VALUE 1");
  }
  CHECK(origin("one/s.yaml") == "compiled");
  CHECK(origin("elsewhere/two/s.yaml") == "disk");
  CHECK(origin("one/s.yaml --arch sm_80") == "compiled");
  // An edit that keeps the size and the time, and then a header that shadows the old one.
  const auto written = std::filesystem::last_write_time(box.path("one/lib/inner.cuh"));
  box.write("one/lib/inner.cuh", "#define VALUE 2");
  std::filesystem::last_write_time(box.path("one/lib/inner.cuh"), written);
  CHECK(origin("one/s.yaml") == "compiled");
  box.write("one/sub/inner.cuh", "#define VALUE 3");
  CHECK(origin("one/s.yaml") == "compiled");
  box.write("one/s.yaml", file_spec("args: [out], options: [--use_fast_math]"));
  CHECK(origin("one/s.yaml") == "compiled");
  CHECK(origin("one/s.yaml") == "disk");
}

TEST_CASE("a no-break space in a source is named, since it cannot be seen") {
  const Sandbox box;
  box.write("k.cu", "__global__\u00a0void k(float*) {}");
  CHECK_HAS(compile(box, file_spec()).verdict(), "this line has a no-break space");
}

TEST_CASE("diagnostics show the user's file, line and column, errors first") {
  const Sandbox box;
  CHECK_HAS(compile(box, file_spec()).verdict(), "invalid_input: spec.yaml:5: cannot find the source 'k.cu'");
  box.write("k.cu", "__device__ void f() { int idle; }\n#include \"inc/h.cuh\"\n__global__ void k(float*) {}");
  box.write("inc/h.cuh", "\n__device__ int g() { return missing; }");
  const Outcome outcome = compile(box, file_spec());
  CHECK(outcome.code == 3);
  CHECK(
      outcome["error/detail"].starts_with("inc/h.cuh:2: error: identifier \"missing\" is undefined\n"
                                          "  __device__ int g() { return missing; }\n"
                                          "                              ^\n"));
  CHECK_HAS(outcome["error/detail"], "k.cu:1: warning");

  box.write("k.cu", "__global__ void other(float*) {}");
  CHECK_HAS(compile(box, file_spec()).verdict(), "compile_error: spec.yaml:5: identifier \"k\" is undefined");
  box.write("k.cu", "\n#include \"absent.h\"");
  CHECK_HAS(compile(box, file_spec()).verdict(), "compile_error: k.cu:2: ");
  const std::string map =
      "outputs: {out: [8]}\nvariants:\n  v:\n    steps:\n      - map: out(i)\n        code: |\n          //\n         "
      " ";
  CHECK_HAS(compile(box, map + "return out(i, i);").verdict(), "compile_error: spec.yaml:8: static assertion failed");
  CHECK_HAS(compile(box, map + "if (i) return 1;").verdict(), "missing return");
}

TEST_CASE("arguments are checked against the real signature") {
  const Sandbox box;
  box.write("k.cu", "extern \"C\" __global__ void k(const float4* __restrict__ p, unsigned char n) {}");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"out, 255", "ok"},
      {"null, 2.0", "ok"},
      {"out", "k takes 2 arguments (const float4*, unsigned char), and 'args' has 1"},
      {"out, 256", "it is 256, which does not fit unsigned char"},
      {"out, -1", "does not fit"},
      {"out, 0.5", "does not fit"},
      {"1, 1", "it is a number"},
      {"out, out", "it is a tensor"},
      {"'out[1:]', 1", "needs a multiple of 16"}};
  for (const auto& [args, expected] : cases)
    CHECK_HAS(compile(box, file_spec("args: [" + args + "]")).verdict(), expected);
}

DEVICE_TEST_CASE("standard headers and nvcc's implicit names work") {
  const Sandbox box(device);
  const std::string body = "const uint32_t two = uint(M_PI) - 1; out[i] = fminf(fminf(FLT_MAX, INFINITY), two * x[i]);";
  CHECK(box.run_spec(doubling_spec(body)).verdict() == "ok");

  std::string includes;
  for (const std::string_view header :
       split("cstdio cmath cstdint cfloat climits cstdlib cstring cstddef cassert algorithm "
             "limits type_traits cuda.h cuda_runtime.h math.h stdint.h stdio.h",
             ' ')) {
    includes += kiln::format("#include <{}>\n", header);
  }
  box.write("all.h", includes);
  CHECK(box
            .run_spec(doubling_spec(
                "static_assert(std::is_same<std::int32_t, int>::value && std::numeric_limits<int>::min() == INT_MIN);\n"
                "constexpr float never = -INFINITY; static_assert(never < 0 && sizeof(int64_t) == 8);\n"
                "static_assert(std::numeric_limits<float>::epsilon() == FLT_EPSILON); assert(x != NULL);\n"
                "out[i] = std::min(std::sqrt(4.f) * x[i], std::numeric_limits<float>::infinity());",
                "grid: 2, block: 128", "#include \"all.h\""))
            .verdict() == "ok");
}

DEVICE_TEST_CASE("macros from options reach the kernel and nothing else") {
  const char* keys = "grid: 2, block: 128, options: [-DB=2, -DNDEBUG]";
  CHECK(Sandbox(device).run_spec(doubling_spec("assert(false); out[i] = B * x[i];", keys)).verdict() == "ok");
}

TEST_CASE("a define named N does not break CUB") {
  const std::string body = "out[i] = cub::BlockReduce<float, 128>().Sum(x[i]) * N;";
  CHECK(compile(Sandbox(),
                doubling_spec(body, "grid: 2, block: 128, defines: [N, T]", "#include <cub/block/block_reduce.cuh>"))
            .verdict() == "ok");
}

TEST_CASE("the toolkit's headers find their neighbours, and the current folder is never searched") {
  const Sandbox box;
  CHECK(compile(box, doubling_spec("cooperative_groups::this_grid().sync();", "grid: 2, block: 128",
                                   "#include <cooperative_groups.h>"))
            .verdict() == "ok");
  box.write("stray.h", "");
  box.write("sub/s.yaml", file_spec());
  box.write("sub/k.cu", "#include \"stray.h\"\n__global__ void k(float*) {}");
  CHECK_HAS(box.kiln("compile sub/s.yaml --json").verdict(), "k.cu:1: cannot open source file \"stray.h\"");
}

TEST_CASE("registers and spills are reported") {
  const std::string body =
      "float v[64];\n#pragma unroll\nfor (int j = 0; j < 64; ++j) v[j] = ((volatile float*)x)[j];\n"
      "#pragma unroll\nfor (int j = 63; j >= 0; --j) ((volatile float*)out)[j] = v[j];";
  const Outcome outcome = compile(Sandbox(), doubling_spec(body, "grid: 1, block: 1, options: [--maxrregcount=32]"));
  CHECK(outcome["kernels/0/registers"] == "32");
  CHECK(outcome.number("kernels/0/spill_bytes") > 0);
}

TEST_CASE("a compile is held to its limits") {
  Sandbox box;
  box.use_own_cache();
  const Outcome slow = box.kiln("compile gp_posterior --json --compile-timeout 0.05");
  CHECK(slow["status"] == "timeout");
  CHECK_HAS(slow.verdict(), "--compile-timeout");
  CHECK_HAS(box.kiln("compile gp_posterior --json --compile-memory 100MiB").verdict(), "--compile-memory");
  CHECK_HAS(box.kiln("compile gp_posterior --json --max-source-bytes 7KiB").verdict(), "--max-source-bytes");
  CHECK(box.kiln("compile gp_posterior --json")["kernels/0/cache"] == "compiled");

  REQUIRE(mkfifo(box.path("pipe.h").c_str(), 0600) == 0);
  box.write("k.cu", "#include \"pipe.h\"");
  CHECK_HAS(compile(box, file_spec()).verdict(),
            "invalid_input: k.cu:1: cannot read 'pipe.h': it is not a regular file");
}

TEST_CASE("compile emits source, PTX and cubins") {
  const Sandbox box;
  CHECK_HAS(box.kiln("compile pose_transform --emit source").output, "struct Pose {");
  CHECK_HAS(box.kiln("compile @examples/saxpy.yaml --arch sm_80 --emit ptx").output, ".target sm_80");
  CHECK(box.kiln("compile @examples/saxpy.yaml --emit cubin").output.starts_with("\177ELF"));
  CHECK(box.kiln("compile gp_posterior --variant library --emit cubin --output-dir out").code == 0);
  CHECK(join(list_folder(box.path("out"))) == "0_covariances.cubin, 1_mean_and_variance.cubin");
}

TEST_CASE("compile emits SASS, or says what that needs") {
  const Outcome outcome = Sandbox().kiln("compile @examples/saxpy.yaml --emit sass");
  CHECK_HAS(outcome.code == 0 ? outcome.output : outcome.errors, outcome.code == 0 ? "FFMA" : "needs nvdisasm");
}

}  // namespace
}  // namespace kiln::test
