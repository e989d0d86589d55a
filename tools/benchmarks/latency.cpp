// What libkiln costs on the host, each beside the bare driver or NVRTC call under it. It prints microseconds, as JSON.
// With any argument it only starts the driver and exits, which is the floor for a new process.
#include <nvrtc.h>

#include <algorithm>
#include <cstdio>

#include "device/cuda/context.hpp"
#include "kiln/kiln.h"
#include "os/files.hpp"
#include "os/toolkit.hpp"

namespace kiln {
namespace {

constexpr int source_count = 41;

std::string source_text(int number) {
  return kiln::format(
      "extern \"C\" __global__ void k(float* x, int n) {{ if (threadIdx.x < n) x[threadIdx.x] += {}; }}", number);
}

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  kiln_error* error = nullptr;
  if (function(arguments..., &error) != KILN_OK) fail(Status::runtime_error, {}, "{}", kiln_error_message(error));
}

template <class Raw, class Function, class... Arguments>
Handle<Raw*> make(void (*release)(Raw*), Function function, Arguments... arguments) {
  Raw* made = nullptr;
  call(function, arguments..., &made);
  return {made, release};
}

Handle<kiln_runtime*> open_on(const ScratchFolder& cache) {
  const std::string folder = cache.path();
  const kiln_runtime_options options{.size = sizeof options, .device = "cuda:0", .cache_dir = folder.c_str()};
  return make(kiln_runtime_free, kiln_open, &options);
}

Handle<kiln_function*> load_inline(kiln_runtime* runtime, const std::string& text) {
  const kiln_source source{.size = sizeof source, .text = text.c_str(), .name = "k"};
  return make(kiln_function_free, kiln_load_inline, runtime, &source);
}

/// Samples by name.
class Figures {
 public:
  /// One sample: the mean of this many calls.
  template <class Work>
  void take(const std::string& name, int calls, const Work& work) {
    const Stopwatch watch;
    for (int i = 0; i < calls; ++i) work(i);
    const double microseconds = watch.seconds() * 1e6 / calls;
    samples_[name].push_back(microseconds);
  }

  void print_medians(const std::string& device_name) {
    std::string json = kiln::format("{{\"device_name\": \"{}\"", device_name);
    for (auto& [name, samples] : samples_) {
      std::ranges::sort(samples);
      json += kiln::format(", \"{}\": {:.3f}", name, samples[samples.size() / 2]);
    }
    std::puts((json + "}").c_str());
  }

 private:
  std::map<std::string, std::vector<double>> samples_;
};

struct Bare {
  const Context& context;
  SharedLibrary builtins{find_toolkit().library("nvrtc-builtins")};
  SharedLibrary library{find_toolkit().library("nvrtc")};
  KILN_IMPORT(nvrtcCreateProgram);
  KILN_IMPORT(nvrtcCompileProgram);
  KILN_IMPORT(nvrtcGetCUBINSize);
  KILN_IMPORT(nvrtcGetCUBIN);
  KILN_IMPORT(nvrtcDestroyProgram);
  std::vector<Handle<CUmodule>> modules;

  [[nodiscard]] std::string compile(const std::string& text) const {
    nvrtcProgram program = nullptr;
    nvrtcCreateProgram(&program, text.c_str(), "k.cu", 0, nullptr, nullptr);
    const Handle<nvrtcProgram*> owner(&program, nvrtcDestroyProgram);
    const std::string arch = "-arch=" + context.info.target.arch_name;
    const std::array options{arch.c_str(), "--no-cache"};
    if (nvrtcCompileProgram(program, CUDA_VERSION >= 12090 ? 2 : 1, options.data()) != NVRTC_SUCCESS) {
      fail(Status::compile_error, {}, "NVRTC failed");
    }
    size_t size = 0;
    nvrtcGetCUBINSize(program, &size);
    std::string cubin(size, '\0');
    nvrtcGetCUBIN(program, cubin.data());
    return cubin;
  }

  CUfunction load(const std::string& cubin) {
    const Driver& driver = context.driver;
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    driver.check(driver.cuModuleLoadData(&module, cubin.data()), "loading");
    modules.push_back(context.own(module, driver.cuModuleUnload));
    driver.check(driver.cuModuleGetFunction(&function, module, "k"), "loading");
    return function;
  }
};

void time_loading(Bare& bare, Figures& figures) {
  const ScratchFolder cache;
  const Handle<kiln_runtime*> first = open_on(cache);
  const Handle<kiln_runtime*> second = open_on(cache);
  std::vector<Handle<kiln_function*>> kept;
  std::vector<std::string> cubins;
  for (int i = 0; i < source_count; ++i) {
    const std::string text = source_text(i);
    const std::string other = source_text(source_count + i);
    figures.take("compile_floor", 1, [&](int) { bare.load(cubins.emplace_back(bare.compile(other))); });
    figures.take("compile", 1, [&](int) { kept.push_back(load_inline(first.get(), text)); });
  }
  for (int i = 0; i < source_count; ++i) {
    const std::string text = source_text(i);
    figures.take("disk_floor", 1, [&](int) { bare.load(cubins[i]); });
    figures.take("disk", 1, [&](int) { kept.push_back(load_inline(second.get(), text)); });
  }
}

void time_launching(Context& context, Bare& bare, Figures& figures) {
  const ScratchFolder cache;
  const Handle<kiln_runtime*> runtime = open_on(cache);
  const Buffer memory = context.allocate(1024);
  void* x = reinterpret_cast<void*>(memory.get());  // NOLINT(performance-no-int-to-ptr): the interface takes pointers
  int n = 32;
  CUstream stream = context.cu_stream();

  CUfunction function = bare.load(bare.compile(source_text(1)));
  std::array<void*, 2> pointers{static_cast<void*>(&x), &n};
  const auto loaded = load_inline(runtime.get(), source_text(1));
  const kiln_geometry geometry{sizeof geometry, {1, 1, 1}, {32, 1, 1}, 0, stream};
  const std::array<kiln_argument, 2> arguments{{{KILN_POINTER, KILN_F32, {x}}, {KILN_INTEGER, {}, {.integer = n}}}};

  const std::string yaml = kiln::format(
      "{{dims: {{N: 32}}, outputs: {{x: [N]}}, variants: {{v: {{steps: [{{kernel: k, grid: [1], block: [32], args: [x, "
      "N], "
      "code: '{}'}}]}}}}}}",
      source_text(1));
  const auto problem = make(kiln_problem_free, kiln_load_text, runtime.get(), yaml.c_str(), nullptr);
  const kiln_dim bounds{"N", 1, 32};
  const kiln_specialisation request{.size = sizeof request, .dims = &bounds, .dim_count = 1};
  const auto program = make(kiln_program_free, kiln_specialise, problem.get(), &request);
  const auto binding = make(kiln_binding_free, kiln_new_binding, program.get());

  // Few enough launches at a time that the driver's queue never fills.
  const auto take = [&](const std::string& name, const auto& work) {
    figures.take(name, 100, work);
    context.wait({});
  };
  const auto launch_bare = [&](int) {
    const Driver& driver = context.driver;
    driver.check(driver.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, pointers.data(), nullptr), "launching");
  };
  for (int round = 0; round < 1200; ++round) {
    take("bind",
         [&](int i) { call(kiln_bind, binding.get(), "x", static_cast<char*>(x) + i % 2 * 256L, 128, KILN_F32); });
    // Each has each place in the order equally often.
    for (int turn = round; turn < round + 3; ++turn) {
      if (turn % 3 == 0) take("launch_floor", launch_bare);
      if (turn % 3 == 1) take("launch", [&](int) { call(kiln_launch, binding.get(), stream); });
      if (turn % 3 == 2)
        take("call", [&](int) { call(kiln_call, loaded.get(), &geometry, arguments.data(), arguments.size()); });
    }
    take("lookup", [&](int) { make(kiln_program_free, kiln_specialise, problem.get(), &request); });
    take("set", [&](int i) {
      const kiln_value value{"N", 31.0 + i % 2};
      call(kiln_set, binding.get(), &value, 1);
    });
  }
}

void measure_all(bool only_start) {
  Context context(0, ContextUse::owner);
  if (only_start) return;
  Bare bare{context};
  Figures figures;
  time_loading(bare, figures);
  time_launching(context, bare, figures);
  figures.print_medians(context.info.name);
}

}  // namespace
}  // namespace kiln

int main(int argc, char**) {
  const auto failure = kiln::attempt([&] { kiln::measure_all(argc > 1); });
  if (failure) std::fprintf(stderr, "%s\n", failure->what());
  return failure ? 1 : 0;
}
