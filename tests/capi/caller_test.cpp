// The library as a guest in a program that has its own CUDA contexts, streams, memory and graphs.
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>

#include <functional>
#include <thread>

#include "capi/support.hpp"

namespace kiln::test {
namespace {

#define STRING_OF(name) #name
/// Calls the driver, which the tests do not link to, and requires success.
#define DRIVER(name, ...)                                                                                 \
  REQUIRE(reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), STRING_OF(name)))( \
              __VA_ARGS__) == CUDA_SUCCESS)

CUcontext current_context() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent, &context);
  return context;
}

DEVICE_TEST_CASE("the library works on a thread with 64 KiB of stack") {
  std::function<void()> work = [&] {
    const Runtime runtime = open_runtime(device);
    const Buffer<float> x = runtime.upload<float>({1});
    runtime.load_inline("__global__ void on_small_stack(float* x) { *x += 1; }", "on_small_stack")({}, x);
    CHECK(x.read()[0] == 2);
    CHECK_NOTHROW((void)runtime.load("gp_posterior").specialise({}));
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{64} << 10);
  pthread_t thread{};
  const auto start = [](void* function) -> void* { return (*static_cast<decltype(work)*>(function))(), nullptr; };
  REQUIRE(pthread_create(&thread, &attributes, start, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

GPU_TEST_CASE("the library works in the caller's own context, from any thread, and leaves it current") {
  DRIVER(cuInit, 0);
  CUcontext own = nullptr;
  const auto create = reinterpret_cast<CUresult (*)(CUcontext*, unsigned, CUdevice)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxCreate_v2"));
  REQUIRE(create(&own, 0, 0) == CUDA_SUCCESS);
  {
    const Runtime runtime = open_runtime("auto");
    const Buffer<float> x = runtime.upload<float>({1});
    CUcontext owner = nullptr;
    DRIVER(cuPointerGetAttribute, static_cast<void*>(&owner), CU_POINTER_ATTRIBUTE_CONTEXT,
           reinterpret_cast<CUdeviceptr>(x.data()));
    CHECK(owner == own);
    std::jthread([&] {
      runtime.load_inline("__global__ void k(float* x) { *x += 1; }", "k")({}, x);
      CHECK(x.read()[0] == 2);
      CHECK(current_context() == nullptr);
    }).join();
  }
  CHECK(current_context() == own);
  DRIVER(cuCtxDestroy, own);

  const Runtime primary = open_runtime("cuda:0");
  CHECK(primary.upload<int>({3}).read()[0] == 3);
  CHECK(current_context() == nullptr);
}

GPU_TEST_CASE("launches on the runtime API's memory and stream can be captured in the caller's graph") {
  void* cudart = dlopen(toolkit_library("cudart").c_str(), RTLD_LAZY);
  REQUIRE(cudart != nullptr);
  float* memory = nullptr;
  CUstream stream = nullptr;
  REQUIRE(reinterpret_cast<int (*)(float**, size_t)>(dlsym(cudart, "cudaMalloc"))(&memory, 4096) == 0);
  REQUIRE(reinterpret_cast<int (*)(CUstream*)>(dlsym(cudart, "cudaStreamCreate"))(&stream) == 0);
  const auto address = reinterpret_cast<CUdeviceptr>(memory);
  float* const points = memory;
  float* const y = memory + 8;
  float* const mean = memory + 16;
  float* const var = memory + 24;

  const Runtime runtime = open_runtime("auto");
  const Function twice = runtime.load_inline("__global__ void k(float* x) { x[threadIdx.x] *= 2; }", "k");
  for (const char* variant : {"fused", "blocked", "library"}) {
    INFO(std::string(variant));
    const std::vector<float> start{0, 100, 0, 100, 0, 100, 0, 100, 1, 2, 3, 4, 5, 6, 7, 8};
    DRIVER(cuMemcpyHtoD, address, start.data(), 64);
    Binding binding =
        runtime.load("gp_posterior")
            .specialise(
                {.dims = {{"B", 4}, {"N", 2}, {"M", 2}, {"D", 1}}, .values = {{"noise", 1}}, .variant = variant})
            .new_binding();
    binding.bind("x_train", points, 8).bind("x_test", points, 8).bind("y_train", y, 8).bind("var", var, 8);
    binding.bind("mean", memory + 32, 8);

    // In this mode any allocation or wait spoils the capture.
    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    twice({.block = 8, .stream = stream}, y);
    binding.bind("mean", mean, 8).launch(stream);
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    DRIVER(cuStreamEndCapture, stream, &graph);
    DRIVER(cuGraphInstantiateWithFlags, &executable, graph, 0);
    for (int replay = 0; replay < 3; ++replay) DRIVER(cuGraphLaunch, executable, stream);
    binding.check(stream);
    std::vector<float> found(24);
    DRIVER(cuMemcpyDtoH, found.data(), address, 96);
    CHECK(found[23] == doctest::Approx(8 * 8 * 0.5));
    DRIVER(cuGraphExecDestroy, executable);
    DRIVER(cuGraphDestroy, graph);
  }
  DRIVER(cuStreamDestroy, stream);
  DRIVER(cuMemFree, address);
  // The runtime API made the primary context current, which other tests do not expect.
  DRIVER(cuCtxSetCurrent, nullptr);
}

}  // namespace
}  // namespace kiln::test
