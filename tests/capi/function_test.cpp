#include <thread>

#include "capi/support.hpp"

namespace kiln::test {
namespace {

constexpr const char* add_source = R"(template <class T>
__global__ void add(const T* x, T* out, T amount, unsigned char n) {
  extern __shared__ char spare[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[i] + amount;
})";

DEVICE_TEST_CASE("load_inline gives a callable that converts its arguments") {
  const Runtime runtime = open_runtime(device);
  const Function add = runtime.load_inline(add_source, "add<float>");
  const Buffer<float> x = runtime.upload(counting(100));
  add({.grid = 4, .block = 32}, x, x.data(), 1, size_t{100});
  add({.grid = 4, .block = 32, .shared_bytes = 60000}, x, static_cast<void*>(x.data()), 0.5, 99.0);
  add({.grid = 0}, x, x, 1000, 100);
  CHECK(x.read()[98] == 99.5);
  CHECK(x.read()[99] == 100);

  const Buffer<uint64_t> word = runtime.allocate<uint64_t>(1);
  runtime.load_inline("__global__ void k(unsigned long long* out, unsigned long long v, int*) { *out = v - LESS; }",
                      "k", {.options = {"-DLESS=1"}})({}, word, UINT64_MAX, nullptr);
  CHECK(word.read()[0] == UINT64_MAX - 1);
}

TEST_CASE("load_inline names what is wrong with the source or the call") {
  const Runtime runtime = open_runtime("host");
  CHECK_HAS(refusal([&] { return runtime.load_inline("\n__global__ void k() { oops; }", "k", {.path = "mine.cu"}); }),
            "mine.cu:2: identifier \"oops\" is undefined");
  CHECK_HAS(refusal([&] { return runtime.load_inline(add_source, "ad<float>"); }), "\"ad\" is undefined");

  const Function add = runtime.load_inline(add_source, "add<float>");
  const Buffer<float> x = runtime.allocate<float>(4);
  const float* constant = x.data();
  const Buffer<double> wide = runtime.allocate<double>(4);
  CHECK_HAS(refusal([&] { add({}, x, x, 1); }),
            "takes 4 arguments (const float*, float*, float, unsigned char), and is given 3");
  CHECK_HAS(refusal([&] { add({}, wide, x, 1, 1); }), "argument 1 of add<float>: it points to f64");
  CHECK_HAS(refusal([&] { add({}, x, constant, 1, 1); }), "argument 2 of add<float>: it points to const");
  CHECK_HAS(refusal([&] { add({}, x, x, x, 1); }), "it is a pointer, and the kernel takes float");
  CHECK_HAS(refusal([&] { add({}, 0, x, 1, 1); }), "it is a number");
  CHECK_HAS(refusal([&] { add({}, x, x, 1e300, 1); }), "does not fit float");
  for (const double n : {256.0, -1.0, 0.5})
    CHECK_HAS(refusal([&] { add({}, x, x, 1, n); }), "does not fit unsigned char");
  CHECK_HAS(refusal([&] { add({}, x, x, 1, UINT64_MAX); }), "does not fit");
  CHECK_HAS(refusal([&] { add({.block = 2048}, x, x, 1, 1); }), "at most 1024 threads");
  CHECK_HAS(refusal([&] { add({.block = 0}, x, x, 1, 1); }), "cannot launch");
}

DEVICE_TEST_CASE("threads that want one source compile it once, and share its function") {
  const Runtime runtime({.device = device.c_str(), .cache_dir = ""});
  const Function shared = runtime.load_inline(add_source, "add<int>");
  std::vector<double> found(8);
  const auto work = [&](int thread) {
    const Buffer<int> whole = runtime.upload<int>({thread});
    const Buffer<double> x = runtime.upload<double>({0.5});
    shared({.shared_bytes = 8000L * thread}, whole, whole, 10, 1);
    runtime.load_inline(add_source, "add<double>")({}, x, x, whole.read()[0], 1);
    found[thread] = x.read()[0];
  };
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 8; ++thread) threads.emplace_back(work, thread);
  }
  for (int thread = 0; thread < 8; ++thread) CHECK(found[thread] == thread + 10.5);
  CHECK(runtime.info().compiles == 2);
}

TEST_CASE("a worker program can do the compiling") {
  const Runtime runtime({.device = "host", .cache_dir = "", .worker = built_path("kiln").c_str()});
  const Buffer<int> x = runtime.upload<int>({1});
  runtime.load_inline(add_source, "add<int>")({}, x, x, 2, 1);
  CHECK(x.read()[0] == 3);
  CHECK_HAS(refusal([] { return Runtime({.device = "host", .worker = "no-such-kiln"}); }), "cannot be found");
}

TEST_CASE("the C interface takes structs of other sizes, and nulls") {
  kiln_error* error = nullptr;
  kiln_runtime* runtime = nullptr;
  struct {
    kiln_runtime_options known{.size = sizeof known + sizeof(int64_t), .device = "host", .cache_dir = ""};
    int64_t later = 1;
  } larger;
  CHECK(kiln_open(&larger.known, &runtime, &error) == KILN_UNSUPPORTED);
  CHECK_HAS(kiln_error_message(error), "sets a field that Kiln");
  kiln_error_free(error);
  larger.later = 0;
  REQUIRE(kiln_open(&larger.known, &runtime, &error) == KILN_OK);
  CHECK(error == nullptr);

  kiln_runtime_info earlier{.size = offsetof(kiln_runtime_info, compiles), .compiles = -1};
  CHECK(kiln_describe_runtime(runtime, &earlier, nullptr) == KILN_OK);
  CHECK(std::string(earlier.device) == "host");
  CHECK(earlier.compiles == -1);
  earlier.size = 0;
  CHECK(kiln_describe_runtime(runtime, &earlier, nullptr) == KILN_INVALID_INPUT);

  kiln_problem* problem = nullptr;
  kiln_function* function = nullptr;
  CHECK(kiln_load(nullptr, "matmul", &problem, nullptr) == KILN_INVALID_INPUT);
  CHECK(kiln_load(runtime, nullptr, &problem, nullptr) == KILN_INVALID_INPUT);
  CHECK(kiln_load(runtime, "matmul", nullptr, nullptr) == KILN_INVALID_INPUT);
  CHECK(kiln_load_inline(runtime, nullptr, &function, nullptr) == KILN_INVALID_INPUT);
  CHECK(kiln_launch(nullptr, nullptr, nullptr) == KILN_INVALID_INPUT);

  // What came from a handle outlives it.
  REQUIRE(kiln_load(runtime, "matmul", &problem, nullptr) == KILN_OK);
  kiln_runtime_free(runtime);
  const kiln_specialisation request{.size = sizeof request, .variant = "library"};
  kiln_program* program = nullptr;
  REQUIRE(kiln_specialise(problem, &request, &program, nullptr) == KILN_OK);
  kiln_problem_free(problem);
  const Binding binding = Program(program).new_binding();
  CHECK(binding.tensor("c").bytes == 256 * 256 * 4);
}

}  // namespace
}  // namespace kiln::test
