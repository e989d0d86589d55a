// Kernels as people have them, and the commands that get them started.
#include "commands/problems.hpp"
#include "spec/spec.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

std::string foreign_source(const std::string& name) {
  return read_file(source_path("tests/fixtures/kernels/foreign/" + name + ".cu.txt"));
}

std::string spec_for_file(std::string_view kernel, std::string_view arguments, std::string_view options = "") {
  const std::string spec = doubling_spec("");
  return kiln::format("{}      - {{kernel: '{}', source: file.cu, grid: 2, block: 128, args: [{}], options: [{}]}}\n",
                      spec.substr(0, spec.find("      - <<")), kernel, arguments, options);
}

TEST_CASE("new writes a spec that passes, and writes over nothing") {
  const Sandbox box;
  CHECK(box.kiln("new sub/2nd-try --json")["files/1"] == "sub/2nd-try.cu");
  CHECK(box.ask("check", "sub/2nd-try.yaml --trials 4").verdict() == "ok");
  box.write("mine.cu", "precious");
  CHECK(box.kiln("new mine --json").verdict() == "invalid_input: mine.cu:: this exists already; choose another name");
  CHECK(read_file(box.path("mine.cu")) == "precious");
  CHECK(!file_exists(box.path("mine.yaml")));
}

TEST_CASE("a starter candidate compiles for every problem, and is not taken for right") {
  const Sandbox box;
  for (const std::string& name : names_of(bundled_problems({{"core"}}))) {
    CHECK(box.kiln("new --problem " + name).code == 0);
    CHECK(box.kiln(kiln::format("compile my_{}.yaml --json", name)).verdict() == "ok");
  }
  CHECK(box.kiln("compile my_pose_transform.yaml --json --dtype bf16").verdict() == "ok");
  box.write("problems/double.yaml", doubling_spec(""));
  CHECK(box.kiln("new tries/one --problem problems/double.yaml").code == 0);
  CHECK(box.run("tries/one.yaml")["diagnosis/0/findings/0/kind"] == "zero");
}

TEST_CASE("a spec is drafted from a kernel's signature") {
  const Sandbox box;
  box.write("file.cu", R"(typedef double number;
template <typename U, int TILE, bool FLAG> __global__ void first(const U* __restrict__ in, const int* picks, U out[], int rows, size_t cols, number arch) {
  const int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < rows && j < cols) out[i * cols + j] = in[i * cols + picks[j]] * arch;
}
__global__ void in_place(float4* v, int) { if (blockIdx.x == 0) v[threadIdx.x].x += 1; }
struct Both { int a, b; };
__global__ void by_value(float* out, Both both) {}
)");
  CHECK_HAS(box.kiln("new --json --from file.cu").verdict(), "choose with --kernel from first, in_place, by_value");
  REQUIRE(box.kiln("new struct --json --from file.cu --kernel by_value").verdict() == "ok");
  CHECK_HAS(read_file(box.path("struct.yaml")), "# To fill in: the members of 'both', a Both");

  REQUIRE(box.kiln("new --json --from file.cu --kernel first").verdict() == "ok");
  const std::string draft = read_file(box.path("file.yaml"));
  for (const char* line : {"kernel: first<T, TILE, false>", "args: [in, picks, out, rows, cols, arch_]",
                           "outputs:\n  out: [rows, cols]\n", "dtype: i32"})
    CHECK_HAS(draft, line);
  const Outcome outcome = box.run("file.yaml");
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["checked"] == "false");

  REQUIRE(box.kiln("new specs/other --json --from file.cu --kernel in_place").verdict() == "ok");
  CHECK_HAS(read_file(box.path("specs/other.yaml")), "v: {shape: [arg2, 4], init: normal}");
  CHECK(box.run("specs/other.yaml").verdict() == "ok");
}

TEST_CASE("a draft's outputs are what the kernel writes, and an overload can be chosen") {
  const Sandbox box;
  box.write("file.cu", R"(__global__ void k(double* x) { *x = 1; }
__global__ void k(float* set, int* count, float* scaled, float* read, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && read[i] != 0) set[i] = read[i], atomicAdd(&count[i], 1), scaled[i] *= 2;
})");
  REQUIRE(box.kiln("new --json --from file.cu --kernel k(float*,int*,float*,float*,int)").verdict() == "ok");
  CHECK_HAS(read_file(box.path("file.yaml")), "inputs:\n  read: [n]\noutputs:\n  set: [n]\n");
  CHECK_HAS(read_file(box.path("file.yaml")), "scaled: {shape: [n], init: normal}");
  CHECK(box.run("file.yaml").verdict() == "ok");

  box.write("random.cu",
            "#include <curand_kernel.h>\n__global__ void k(float* x) { x[threadIdx.x] = 1; }\n"
            "void go(float* x, int n) { k<<<1, n>>>(x); }\n");
  CHECK_FALSE(contains(box.kiln("new --from random.cu").output, "could not be used"));
  CHECK_HAS(read_file(box.path("random.yaml")), "call:");
}

DEVICE_TEST_CASE("a file that was written for nvcc or PyTorch runs, and keeps its line numbers") {
  const Sandbox box(device);
  box.write("file.cu", foreign_source("for_nvcc"));
  const char* flags =
      "-O3, --use_fast_math, -lineinfo, '-Xcompiler -fPIC', -std=c++17, -lcublas, --expt-relaxed-constexpr, "
      "'-Xptxas -O3,-v --fmad false -diag-suppress 177 -x cu --default-stream per-thread'";
  CHECK(box.run_spec(spec_for_file("kernels::doubled<kDoubled>", "x, out, N", flags)).verdict() == "ok");
  box.write("file.cu", replace_all(foreign_source("for_nvcc"), "= i < n;", "= i < m;"));
  CHECK_HAS(box.run("spec.yaml").verdict(), "compile_error: file.cu:61: identifier \"m\" is undefined");

  box.write("file.cu", foreign_source("for_torch"));
  CHECK(box.run_spec(spec_for_file("scale_kernel<T>", "x, out, 2, N")).verdict() == "ok");
  CHECK_HAS(box.run_spec(spec_for_file("with_accessors", "out")).verdict(),
            "the kernel takes at::GenericPackedTensorAccessor<float");
  CHECK(box.kiln("new --json --from file.cu --kernel scale_kernel").verdict() == "ok");
}

DEVICE_TEST_CASE("macros in options reach the kernel in each of nvcc's spellings") {
  const Sandbox box(device);
  for (const char* options : {"'-DONE=1 -DTWO=ONE + ONE'", "-D, TWO=2", "'--define-macro TWO=2 -U ONE'"}) {
    INFO(options);
    const std::string launch = kiln::format("grid: 2, block: 128, options: [{}]", options);
    CHECK(box.run_spec(doubling_spec("out[i] = (TWO) * x[i];", launch)).verdict() == "ok");
  }
  const char* launch = "grid: 2, block: 128, options: ['-DTWO=5 -Depth']";
  CHECK(box.run_spec(doubling_spec("const int Depth = 3; out[i] = (TWO) * x[i];", launch)).verdict() == "ok");
}

TEST_CASE("--watch runs again when a header or the spec is saved, and outlives a broken one") {
  const Sandbox box;
  box.write("spec.yaml",
            doubling_spec("out[i] = FACTOR * x[i];", "grid: 2, block: 128", "\n          #include \"factor.h\""));
  box.write("factor.h", "#define FACTOR 3");
  const Outcome outcome = box.shell(R"(
    kiln run spec.yaml --watch --json --device host >out 2>log &
    trap "kill $!" EXIT
    runs() { until [[ $(grep -cs watching log) == "$1" ]]; do ((SECONDS < 120)); sleep 0.05; done; }
    runs 1; echo '#define FACTOR 2' >new.h; mv new.h factor.h
    runs 2; cp spec.yaml kept; echo 'nonsense: 1' >>spec.yaml
    runs 3; cp kept spec.yaml
    runs 4; grep '^  "status"' out | cut -d'"' -f4 | xargs)");
  CHECK(outcome.output == "wrong_result ok invalid_input ok\n");
}

/// Each `sh` block is run, and each other block that is introduced with a file's name is saved as that file.
LONE_DEVICE_TEST_CASE("the tutorial works as it is written") {
  const Sandbox box(device);
  const std::string page = replace_all(read_file(source_path("docs/tutorial.md")), "```", "\f");
  const std::vector<std::string_view> parts = split(page, '\f');
  int commands = 0;
  for (size_t i = 1; i < parts.size(); i += 2) {
    const std::string_view text = parts[i].substr(parts[i].find('\n') + 1);
    const std::vector<std::string_view> quoted = split(trim(parts[i - 1]), '`');
    if (quoted.back() == ":" && !parts[i].starts_with("sh")) box.write(std::string(quoted.end()[-2]), text);
    if (!parts[i].starts_with("sh")) continue;
    for (const std::string_view line : split(trim(text), '\n')) {
      const bool is_placed = line.starts_with("kiln") && !line.starts_with("kiln new");
      const Outcome outcome =
          box.shell(kiln::format("{} {}", line.substr(0, line.find('#')), is_placed ? "--device " + device : ""));
      INFO(std::string(line), "\n", outcome.output, outcome.errors);
      CHECK(outcome.code == (contains(line, "# fails")                             ? 1
                             : contains(line, "# needs a GPU") && device == "host" ? 5
                                                                                   : 0));
      ++commands;
    }
  }
  CHECK(commands >= 8);
  CHECK(file_exists(box.path("profile.html")));
}

}  // namespace
}  // namespace kiln::test
