// Sources with launchers, run as they are.
#include "base/text.hpp"
#include "support/clocked_engine.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

constexpr const char* scaling_problem = R"yaml(
dims: {M: 3, N: {default: 40, range: [1, 100]}}
dtypes: [f32, f16]
scalars: {a: 2}
inputs: {x: [M, N]}
outputs: {y: [M, N]}
reference: {steps: [{map: "y(i, j)", code: "return a * x(i, j);"}]}
)yaml";

/// What follows it starts on line 6.
constexpr const char* scaling_kernel = R"(#include <torch/extension.h>
template <class T> __global__ void scale(const T* __restrict__ x, T* y, float a, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * a;
}
)";

constexpr const char* scaling_launcher = R"(torch::Tensor run(torch::Tensor x, float a) {
  auto y = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "run", ([&] {
    scale<<<(x.numel() + 31) / 32, 32>>>(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), a, x.numel());
  }));
  return y;
}
)";

Outcome ask_launcher(const Sandbox& box, const std::string& host_code, const std::string& arguments = "",
                     const std::string& command = "run") {
  box.write("scaling.yaml", scaling_problem);
  box.write("mine.cu", scaling_kernel + host_code);
  return box.ask(command, "scaling.yaml --source mine.cu" + arguments);
}

}  // namespace

DEVICE_TEST_CASE("both founding problems pass from sources in PyTorch's style") {
  const Sandbox box(device);
  for (const char* dtype : {"f32", "bf16"}) {
    const Outcome pose =
        box.run(std::string("pose_transform --source @examples/launchers/pose_transform.cu -D N=300 --dtype ") + dtype);
    CHECK(pose.verdict() == "ok");
    CHECK_HAS(pose.output, "out = pose_transform(points, quat, trans)");
    CHECK(pose["launches"] == "1");
  }
  CHECK(box.run("gp_posterior --source @examples/launchers/gp_posterior.cu -D B=2 -D N=21 -D M=5").verdict() == "ok");
}

TEST_CASE("a dispatch picks the kernel's type, and an edit inside a kernel leaves the launcher built") {
  const Sandbox box;
  const Outcome half = ask_launcher(box, scaling_launcher, " --dtype f16");
  CHECK(half.verdict() == "ok");
  CHECK(half["kernels/0/name"] == "scale<c10::Half>");

  box.write("mine.cu",
            replace_all(scaling_kernel, "if (i < n) y[i]", "// Off by one.\n\n  if (i <= n) y[i]") + scaling_launcher);
  // g++ is started through prlimit, so with this one it cannot be.
  box.write("bin/prlimit", "#!/bin/sh\nexit 1\n");
  const Outcome wrong = box.shell(
      "chmod +x bin/prlimit; PATH=$PWD/bin:$PATH kiln run scaling.yaml --source mine.cu --device host --json");
  CHECK_HAS(wrong.verdict(), "runtime_error: mine.cu:6: ");
}

TEST_CASE("the function is the obvious one, or is asked for") {
  const Sandbox box;
  const std::string two = R"(
static void launch(const float* x, float* y, float a, int n) { scale<<<4, 32>>>(x, y, a, n); }
extern "C" void by_name(float* y, const float* x, int m, int n, float A) { launch(x, y, A, m * n); }
void in_order(torch::Tensor in, torch::Tensor& out, int count, float factor = 2.f) {
  launch(in.data_ptr<float>(), out.data_ptr<float>(), factor, count);
  std::cout << in.options();
}
#ifdef ABSENT
void unseen(float* y) { launch(y, y, 1, 1); }
#endif)";
  CHECK_HAS(ask_launcher(box, two).verdict(), "choose by_name or in_order with --function");
  const Outcome named = ask_launcher(box, two, " --function by_name");
  CHECK(named.verdict() == "ok");
  CHECK_HAS(named.output, "by_name(y, x, m = M, n = N, A = a)");
  CHECK_HAS(ask_launcher(box, two, " --function in_order").verdict(),
            "mine.cu:9: in_order takes 'count', which is not a dim");
  CHECK(ask_launcher(box, two, " --function in_order -D count=M*N").verdict() == "ok");
}

TEST_CASE("a launcher may overload its kernels, give them names of over 1 KiB, and call CUB") {
  const Outcome outcome = ask_launcher(Sandbox(), R"(#include <cub/cub.cuh>
namespace ns {
__global__ void add(float* y, int64_t n) { y[threadIdx.x] += n; }
__global__ void add(float* y, const float* from) { y[threadIdx.x] -= *from; }
template <class T> __global__ void add(T* y, int, size_t n) { y[threadIdx.x] -= n; }
}
template <int...> struct Many {};
#define TEN(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
template <class T> __global__ void fill(T, float* to) { to[threadIdx.x] = __builtin_ctz(2) * __builtin_popcount(1); }
enum Mode { plain, fancy };
torch::Tensor run(torch::Tensor x, float a, Mode mode) {
  auto y = torch::empty_like(x), spare = torch::empty({3, 4}, x.options());
  float *to = y.data_ptr<float>(), *ones = spare.data_ptr<float>();
  scale<<<4, 32>>>(x.data_ptr<float>(), to, a, x.numel());
  fill<<<1, 4>>>(Many<TEN(TEN(1, 2, 3))>{}, ones);
  size_t bytes = 0;
  cub::DeviceScan::ExclusiveSum(nullptr, bytes, ones, ones + 4, 4);
  cub::DeviceScan::ExclusiveSum(torch::empty({int(bytes)}, x.options()).data_ptr(), bytes, ones, ones + 4, 4);
  cub::DeviceReduce::Sum(ones, bytes, ones + 4, ones + 8, 4);
  ns::add<<<1, x.numel()>>>(to, int64_t{7});
  ns::add<<<1, x.numel()>>>(to, ones + 8);
  ns::add<<<1, x.numel()>>>(to, 0, 1);
  return y;
}
void in_another_file(torch::Tensor x);
PYBIND11_MODULE(mine, m) {
  m.def("in_another_file", &in_another_file);
  py::enum_<Mode>(m, "Mode").value("plain", plain).export_values();
  m.def("run", py::overload_cast<torch::Tensor, float, Mode>(&run), py::arg("x"), py::arg("a"), py::arg("mode") = fancy);
})");
  CHECK(outcome.verdict() == "ok");
  CHECK_HAS(outcome.output, "mode = 1");
}

DEVICE_TEST_CASE("a plain CUDA launcher allocates, copies, fills symbols and calls cuBLAS") {
  const Sandbox box(device);
  const Outcome outcome = ask_launcher(box, R"(#include <cublas_v2.h>
__constant__ float weights[2];
struct Pair { const float* from; float* to; };
__global__ void mix(Pair pair, int) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = pair.from[threadIdx.x];
  pair.to[threadIdx.x] += weights[1] * staged[threadIdx.x];
}
void solve(const float* x, float* y, int M, int N, float a) {
  float *spare, *one;
  cudaMalloc(&spare, M * N * sizeof(float));
  cudaMalloc(&one, sizeof(float));
  cudaMemsetAsync(spare, 0, M * N * sizeof(float));
  const float values[] = {1, a, 0};
  cudaMemcpyToSymbol(weights, values, sizeof weights);
  cudaMemcpy(one, values, sizeof(float), cudaMemcpyHostToDevice);
  int most = 0;
  cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
  cudaFuncSetAttribute(mix, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
  cudaLaunchConfig_t config{dim3(1), dim3(N), 60000};
  int blocks = 0, clusters = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, mix, N, 60000);
  cudaOccupancyMaxActiveClusters(&clusters, mix, &config);
  assert(blocks > 0 && clusters == blocks * at::cuda::getCurrentDeviceProperties()->multiProcessorCount);
  for (int row = 0; row < M; ++row) cudaLaunchKernelEx(&config, mix, Pair{x + row * N, spare + row * N}, 0);
  cublasHandle_t handle;
  cublasCreate(&handle);
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, M * N, 1, 1, values, spare, M * N, one, 1, values + 2, y, M * N);
  cudaFree(spare);
})");
  CHECK(outcome.verdict() == "ok");
}

DEVICE_TEST_CASE("a launcher encodes a tensor map") {
  const Outcome outcome = ask_launcher(Sandbox(device), R"(#include <cuda.h>
__global__ void load(const __grid_constant__ CUtensorMap map, float* y, float a) {
  __shared__ alignas(128) float tile[120];
  __shared__ unsigned long long barrier;
  const unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier);
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%0], 480;" ::"r"(at) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, 0}], [%2];"
                 ::"r"(to), "l"(&map), "r"(at) : "memory");
  }
  __syncthreads();
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(at) : "memory");
  y[threadIdx.x] = a * tile[threadIdx.x];
}
void solve(float* x, float* y, float a) {
  CUtensorMap map;
  const cuuint64_t extents[]{40, 3}, strides[]{160};
  const cuuint32_t box[]{40, 3}, steps[]{1, 1};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, x, extents, strides, box, steps, {}, {}, {}, {});
  load<<<1, 120>>>(map, y, a);
})");
  CHECK(outcome.verdict() == "ok");
}

DEVICE_TEST_CASE("item() runs the plan so far, and the report says what that means for the time") {
  const Outcome outcome = ask_launcher(Sandbox(device), R"(torch::Tensor run(torch::Tensor x, float a) {
  const float largest = x.abs().max().item<float>();
  auto unit = x / largest;
  scale<<<4, 32>>>(unit.data_ptr<float>(), unit.data_ptr<float>(), a * largest, x.numel());
  return unit;
})");
  CHECK(outcome.verdict() == "ok");
  CHECK_HAS(outcome.output, "the launcher reads from the device");
}

TEST_CASE("a launcher that updates its input and returns it is given a copy") {
  const Outcome outcome = ask_launcher(Sandbox(), R"(torch::Tensor run(torch::Tensor x, float a) {
  scale<<<4, 32>>>(x.data_ptr<float>(), x.data_ptr<float>(), a, x.numel());
  return x;
})");
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["launches"] == "2");
}

TEST_CASE("whatever goes wrong in a launcher is reported with its line") {
  const Sandbox box;
  const std::string source = R"(#include <sys/socket.h>
#include <unistd.h>
torch::Tensor run(torch::Tensor x, int fault) {
  TORCH_CHECK(fault != 0, "no, not ", x.sizes());
  if (fault == 1) return x * x.data_ptr<float>()[0];
  if (fault == 2) for (time_t end = time(nullptr) + 9; time(nullptr) < end;) {}
  if (fault == 3) fopen("scaling.yaml", "r");
  if (fault == 4) socket(AF_UNIX, SOCK_STREAM, 0);
  if (fault == 5) fork();
  if (fault == 6) return x * (7 / (fault - 6));
  if (fault == 7) std::vector<char> large(size_t{1} << 33);
  if (fault == 8) for (int i = 0; i < 1000; ++i) x.zero_();
  if (fault == 9) scale<float><<<1, 1>>>(torch::zeros({4}).data_ptr<float>(), nullptr, 1, 0);
  if (fault == 10) scale<float><<<1, 1, 50000>>>(nullptr, nullptr, 1, 0);
  if (fault == 11) cudaGraphLaunch(nullptr, nullptr);
  return fault == 12 ? x.t() : x.to(torch::kDouble);
})";
  int fault = 0;
  for (const char* expected : {
           "unsupported: mine.cu:9: the launcher refuses: no, not [3, 40]",
           "runtime_error: mine.cu:10: the launcher reads or writes device memory from the host",
           "timeout: mine.cu:11: the launcher was still running after 2 s",
           "runtime_error: mine.cu:12: the launcher tries to open a file",
           "runtime_error: mine.cu:13: the launcher tries to open a socket",
           "runtime_error: mine.cu:14: the launcher tries to start a process",
           "runtime_error: mine.cu:15: the launcher divides an integer by zero",
           "runtime_error: mine.cu:16: the launcher needs more than its 2 GiB",
           "invalid_input: mine.cu:17: zero_: the launcher makes more than 100 steps",
           "runtime_error: mine.cu:18: argument 1 of scale<float> points to the host's memory",
           "runtime_error: mine.cu:19: scale<float> asks for 50000 bytes of dynamic shared memory",
           "the launcher uses 'cudaGraphLaunch', which neither its source nor Kiln defines",
           "wrong_result: mine.cu:8: run returns the shape [40, 3] for 'y', which is [3, 40]",
           "wrong_result: mine.cu:8: run returns f64 for 'y', which is f32",
       }) {
    const std::string limit = fault == 2 ? " --launcher-timeout 2" : " --max-steps 100";
    CHECK_HAS(ask_launcher(box, source, kiln::format(" -D fault={}{}", fault++, limit)).verdict(), expected);
  }
  const Outcome missing = ask_launcher(box, "torch::Tensor run(torch::Tensor x) {\n return torch::linalg_eigh(x); }");
  CHECK_HAS(missing.verdict(), "compile_error: mine.cu:7: 'linalg_eigh' is not a member of 'torch'");
}

TEST_CASE("check skips the shapes that a launcher refuses") {
  const std::string odd =
      replace_all(scaling_launcher, "  auto y", "  TORCH_CHECK(x.size(1) % 2 == 1, \"N must be odd\");\n  auto y");
  const Outcome outcome = ask_launcher(Sandbox(), odd, " --trials 12 --seed 3", "check");
  CHECK(outcome.verdict() == "ok");
  CHECK_HAS(outcome.output, "the launcher refuses: N must be odd");
}

TEST_CASE("a call step names its arguments and results, and a torch step calls a source's launchers") {
  const Sandbox box;
  box.write("mine.cu", std::string(scaling_kernel) + scaling_launcher);
  box.write("spec.yaml", scaling_problem + std::string(R"(
variants:
  by_rows:
    temps: {row: [N]}
    steps:
      - for: i
        range: [M]
        steps:
          - {call: run, source: mine.cu, args: ["x[i]", a / 4], returns: [row]}
          - {call: run, source: mine.cu, args: [row, 4], returns: ["y[i]"]}
  composed:
    steps:
      - {torch: "return run(x + 1, a) - a;", source: mine.cu}
)"));
  CHECK(box.run("spec.yaml --variant by_rows").verdict() == "ok");
  CHECK(box.run("spec.yaml --variant composed").verdict() == "ok");
}

TEST_CASE("a bundle of a launcher runs with no source and no compiler") {
  Sandbox box;
  box.write("scaling.yaml", scaling_problem);
  box.write("mine.cu", std::string(scaling_kernel) + scaling_launcher);
  REQUIRE(box.kiln("bundle scaling.yaml --source mine.cu --arch host --json").verdict() == "ok");
  box.write("mine.cu", "");
  box.variables.emplace_back("KILN_HOST_CXX=absent");
  CHECK(box.run("scaling.bundle -D N=7").verdict() == "ok");
}

TEST_CASE("a bundle leaves out the shapes that its launcher refuses") {
  const Sandbox box;
  const std::string odd = replace_all(scaling_launcher, "  auto y", "  TORCH_CHECK(x.size(1) % 2 == 1);\n  auto y");
  box.write("scaling.yaml", scaling_problem);
  box.write("mine.cu", scaling_kernel + odd);
  const std::string command = "bundle scaling.yaml --source mine.cu --arch host --json";
  const Outcome some = box.kiln(command + " --range N=1:4");
  CHECK(some.verdict() == "ok");
  CHECK_HAS(some.output, "the bundle lacks 2 shapes; the launcher refuses");
  CHECK_HAS(box.kiln(command).verdict(), "unsupported: mine.cu:7: the launcher refuses");
}

TEST_CASE("profile, bench and --watch take a launcher") {
  const Sandbox box;
  const Outcome profile = ask_launcher(box, scaling_launcher, "", "profile");
  CHECK(profile.verdict() == "ok");
  CHECK_HAS(profile.output, "scale<float>");

  box.write("spec.yaml", scaling_problem);
  ClockedEngine engine(box);
  auto request = engine.request<BenchRequest>();
  request.source.path = box.path("mine.cu");
  const BenchResult series = engine->answer(request);
  REQUIRE(series.runs.size() == 1);
  CHECK(series.runs[0].variant == "mine.cu");
  CHECK(series.runs[0].time() != nullptr);

  const Outcome watched = box.shell(R"(
    kiln run scaling.yaml --source mine.cu --watch --json --device host >out 2>log &
    trap "kill $!" EXIT
    runs() { until [[ $(grep -cs watching log) == "$1" ]]; do ((SECONDS < 120)); sleep 0.05; done; }
    runs 1; sed -i 's/, a, /, -a, /' mine.cu
    runs 2; grep '^  "status"' out | cut -d'"' -f4 | xargs)");
  CHECK(watched.output == "ok wrong_result\n");
}

TEST_CASE("a Python file gives up its strings, with their lines") {
  const Sandbox box;
  box.write("scaling.yaml", scaling_problem);
  const std::string model = kiln::format(
      R"py(from torch.utils.cpp_extension import load_inline
source = """{}"""
source += r"""{}"""
extension = load_inline("mine", cpp_sources="", cuda_sources=[source], functions=["run"])
class Model(torch.nn.Module):
    def forward(self, x):
        return extension.run(x.contiguous(), 2.0)
)py",
      scaling_kernel, replace_all(replace_all(scaling_launcher, "float a", "float gain"), " a, ", " gain, "));
  const auto verdict = [&](const std::string& from, const std::string& to) {
    box.write("model.py", replace_all(model, from, to));
    return box.run("scaling.yaml --source model.py").verdict();
  };
  CHECK(verdict("mine", "mine") == "ok");
  CHECK_HAS(verdict("x[i] * a", "x[i] * b"), "compile_error: model.py:5: ");
  CHECK_HAS(verdict("return y;", "return z;"), "compile_error: model.py:13: ");
  CHECK_HAS(verdict("2.0)", "2.0).relu()"), "model.py:19: `forward` does more than call the extension ('relu')");
  CHECK_HAS(verdict("[source]", "[source % 4]"), "model.py:16: this text is computed");
}

TEST_CASE("new drafts a spec from what a launcher checks and returns") {
  const Sandbox box;
  box.write("k.cu", R"(__global__ void lengths(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = norm3df(x[3 * i], x[3 * i + 1], x[3 * i + 2]);
}
torch::Tensor run(torch::Tensor x) {
  TORCH_CHECK(x.size(1) == 3);
  const int n = x.size(0);
  auto y = torch::empty({n}, x.options());
  lengths<<<(n + 63) / 64, 64>>>(x.data_ptr<float>(), y.data_ptr<float>(), n);
  return y;
})");
  REQUIRE(box.kiln("new --json --from k.cu").verdict() == "ok");
  const std::string draft = read_file(box.path("k.yaml"));
  CHECK_HAS(draft, "x: [n, 3]");
  CHECK_HAS(draft, "out: [n]");
  CHECK(box.run("k.yaml -D n=100").verdict() == "ok");
}

}  // namespace kiln::test
