#include <dlpack/dlpack.h>

#include <latch>
#include <thread>
#include <tuple>

#include "capi/support.hpp"

namespace kiln::test {
namespace {

/// The scaling spec's tensors, with room for `count` elements.
struct Scaling {
  Scaling(const Runtime& runtime, size_t count)
      : x(runtime.upload(counting(count))),
        out(runtime.upload(std::vector<float>(count, -1))),
        mark(runtime.allocate<float>(1)) {}

  Binding& bind_to(Binding& binding) const { return binding.bind("x", x).bind("out", out).bind("mark", mark); }

  Buffer<float> x, out, mark;
};

DEVICE_TEST_CASE("a program serves every shape within its bounds with no further compile") {
  const Runtime runtime = open_runtime(device);
  const Program program = runtime.load_text(scaling_spec).specialise({.dims = {{"N", 1, 5000}}, .variant = "general"});
  CHECK(program.workspace_bytes() == 20224);
  const int64_t compiles = runtime.info().compiles;

  const Scaling memory(runtime, 5000);
  const Buffer<char> workspace = runtime.allocate<char>(program.workspace_bytes());
  Binding binding = program.new_binding();
  memory.bind_to(binding.bind_workspace(workspace.data(), workspace.size()));
  for (const int n : {1, 33, 4999}) {
    binding.set({{"N", n}, {"a", n + 0.5}}).launch();
    binding.check();
    const std::vector<float> out = memory.out.read();
    CHECK(out[n - 1] == static_cast<float>(n - 1) * static_cast<float>(n + 0.5));
    CHECK(out[n] == -1);
    CHECK(binding.tensor("out").shape[0] == n);
  }
  CHECK(runtime.info().compiles == compiles);

  const Buffer<float> other = runtime.upload(std::vector<float>(5000, 3));
  binding.set({{"a", 2}}).bind("x", other).bind("out", memory.x).launch();
  CHECK(memory.x.read()[4998] == 6);
}

DEVICE_TEST_CASE("bounds on a dim that is compiled in are all compiled ahead") {
  const Runtime runtime({.device = device.c_str(), .cache_dir = ""});
  const Problem problem = runtime.load_text(scaling_spec);
  Binding binding = problem.specialise({.dims = {{"N", 12, 14}}}).new_binding();
  CHECK(runtime.info().compiles == 2);
  const Scaling memory(runtime, 14);
  memory.bind_to(binding).set({{"N", 12}}).launch();
  CHECK(memory.out.read()[11] == 22);
  CHECK(memory.out.read()[12] == -1);
  CHECK(problem.specialise({.dims = {{"N", 14}}}).workspace_bytes() == 0);
  CHECK(runtime.info().compiles == 2);
}

DEVICE_TEST_CASE("check reports a raised error once") {
  const Runtime runtime = open_runtime(device);
  Binding binding =
      runtime.load_text(scaling_spec).specialise({.dims = {{"N", 4}}, .variant = "general"}).new_binding();
  Scaling memory(runtime, 4);
  memory.x.write({0, 1, -2, 3});
  memory.bind_to(binding).launch();
  memory.x.write(counting(4));
  binding.launch();
  CHECK_HAS(refusal([&] { binding.check(); }), "x[2] is negative");
  binding.launch();
  CHECK(refusal([&] { binding.check(); }) == "no error");
}

TEST_CASE("a binding refuses what would go wrong, and stays usable") {
  const Runtime runtime = open_runtime("host");
  const Problem problem = runtime.load_text(scaling_spec);
  CHECK_HAS(refusal([&] { return problem.specialise({.dims = {{"M", 1}}}); }), "has no dim 'M'");
  CHECK_HAS(refusal([&] { return problem.specialise({.dims = {{"N", 9, 3}}}); }), "cannot go from 9 to 3");
  CHECK_HAS(refusal([&] { return problem.specialise({.dims = {{"N", 13}}}); }), "N != 13");
  CHECK_HAS(refusal([&] { return problem.specialise({.dims = {{"N", 77}}}); }), "not for 77");
  CHECK_HAS(refusal([&] { return problem.specialise({.dtype = KILN_F16}); }), "choose from f32, f64");
  CHECK_HAS(refusal([&] { return problem.specialise({.values = {{"b", 1}}}); }),
            "'b' is not a dim, a scalar or a param");
  CHECK_HAS(refusal([&] { return runtime.load("gp_posterio"); }), "did you mean 'gp_posterior'");

  Binding binding = problem.specialise({.dims = {{"N", 1, 200}}, .variant = "general"}).new_binding();
  const Scaling memory(runtime, 100);
  CHECK_HAS(refusal([&] { binding.launch(); }), "'x' has not been bound");
  memory.bind_to(binding);
  CHECK_HAS(refusal([&] { binding.launch(); }), "'x' is bound to 400 bytes, and as f32 [200] it needs 800");
  binding.set({{"N", 100}});
  CHECK_HAS(refusal([&] { binding.set({{"a", 9}, {"N", 201}}); }), "outside the bounds [1, 200]");
  CHECK_HAS(refusal([&] { binding.set({{"a", 9}, {"N", 13}}); }), "N != 13");
  CHECK_HAS(refusal([&] { binding.set({{"N", 1.5}}); }), "not a whole number");
  CHECK_HAS(refusal([&] { binding.set({{"a", NAN}}); }), "not a finite number");
  CHECK_HAS(refusal([&] { binding.bind("scaled", memory.x); }), "no input or output 'scaled'");
  CHECK_HAS(refusal([&] { binding.bind("x", memory.x.data() + 1, 99); }), "aligned to 16");
  CHECK_HAS(refusal([&] { binding.bind("x", runtime.allocate<double>(100)); }), "'x' is f32, and is given f64");
  CHECK_HAS(refusal([&] { binding.bind<float>("x", nullptr, 100); }), "null pointer");
  binding.launch();
  CHECK(memory.out.read()[99] == 198);

  CHECK_HAS(refusal([&] { binding.bind_workspace(memory.mark.data(), 4).launch(); }), "workspace has 4 bytes");
  CHECK_HAS(refusal([&] { problem.specialise({.variant = "general"}).new_binding().set({{"N", 5}}); }), "N is fixed");
}

DEVICE_TEST_CASE("a DLPack tensor is checked and bound") {
  const Runtime runtime = open_runtime(device);
  Binding binding =
      runtime.load_text(scaling_spec).specialise({.dims = {{"N", 4}}, .variant = "general"}).new_binding();
  const Scaling memory(runtime, 8);
  int64_t four = 4;
  int64_t two = 2;
  const DLTensor good{
      memory.x.data(), {device == "host" ? kDLCPU : kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &four, nullptr, 16};
  memory.bind_to(binding).bind("x", good).launch();
  CHECK(memory.out.read()[0] == 8);

  const auto with = [&](const auto& change) {
    DLTensor changed = good;
    change(changed);
    return refusal([&] { binding.bind("x", changed); });
  };
  CHECK_HAS(with([](DLTensor& t) { t.device = {kDLCUDA, 9}; }), "is not on " + device);
  CHECK_HAS(with([](DLTensor& t) { t.dtype.code = kDLInt; }), "'x' is f32");
  CHECK_HAS(with([&](DLTensor& t) { t.shape = &two; }), "'x' is [4], and is given [2]");
  CHECK_HAS(with([&](DLTensor& t) { t.strides = &two; }), "axis 0 has a stride of 2");
}

DEVICE_TEST_CASE("a stand-in runs while a new shape compiles, and then makes way") {
  std::vector<std::string> warnings;
  const auto collect = [](void* to, const char* text) {
    static_cast<std::vector<std::string>*>(to)->emplace_back(text);
  };
  const Runtime runtime({.device = device.c_str(), .cache_dir = "", .warn = collect, .warn_context = &warnings});
  const Problem problem = runtime.load_text(scaling_spec);
  const Scaling memory(runtime, 100);
  const auto mark_of = [&](Binding& binding) {
    binding.launch();
    return memory.mark.read()[0];
  };

  // With nothing to stand in, it has to wait.
  const Program program = problem.specialise({.dims = {{"N", 1, 100}}, .background = true});
  Binding binding = program.new_binding();
  CHECK(mark_of(memory.bind_to(binding)) == 5);
  CHECK(program.workspace_bytes() == 512);

  const Program general = problem.specialise({.variant = "general"});
  CHECK(mark_of(binding.set({{"N", 50}})) == 7);
  CHECK(binding.info().is_stand_in == 1);
  while (binding.set({{"N", 50}}).info().is_stand_in != 0) std::this_thread::yield();
  CHECK(mark_of(binding) == 5);
  CHECK(runtime.info().compiles == 3);

  CHECK(mark_of(binding.set({{"N", 77}})) == 7);
  CHECK_HAS(refusal([&] { binding.refresh(true); }), "not for 77");
  CHECK(mark_of(binding) == 7);
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].starts_with("a stand-in stays in use"));
  // The runtime is about to go with this still compiling.
  CHECK(binding.set({{"N", 51}}).info().is_stand_in == 1);
}

DEVICE_TEST_CASE("threads share a problem, and its kernels are compiled once") {
  const Runtime runtime({.device = device.c_str(), .cache_dir = ""});
  const Problem problem = runtime.load_text(scaling_spec);
  std::vector<float> found(8);
  std::latch compiled(8);
  const auto work = [&](int thread) {
    const Scaling memory(runtime, 40);
    Binding binding = problem.specialise({.dims = {{"N", 20 + thread % 2, 21}}}).new_binding();
    memory.bind_to(binding);
    // With no launch in between, whose own locks would hide a race from ThreadSanitizer.
    compiled.arrive_and_wait();
    for (int round = 0; round < 200; ++round) std::ignore = problem.specialise({.dims = {{"N", 20 + round % 2, 21}}});
    for (int round = 0; round < 20; ++round) binding.set({{"N", 21}, {"a", thread + round}}).launch();
    binding.check();
    found[thread] = memory.out.read()[20];
  };
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 8; ++thread) threads.emplace_back(work, thread);
  }
  for (int thread = 0; thread < 8; ++thread) CHECK(found[thread] == static_cast<float>(20 * (thread + 19)));
  CHECK(runtime.info().compiles == 2);
}

DEVICE_TEST_CASE("each variant of gp_posterior runs on the caller's memory") {
  const Runtime runtime = open_runtime(device);
  const Problem problem = runtime.load("gp_posterior");
  // Two training points, too far apart to matter to each other, and a test point on each.
  const Buffer<float> points = runtime.upload<float>({0, 100, 0, 100, 0, 100, 0, 100});
  const Buffer<float> y = runtime.upload<float>({1, 2, 3, 4, 5, 6, 7, 8});
  for (const char* variant : {"fused", "blocked", "library"}) {
    const Program program = problem.specialise(
        {.dims = {{"B", 4}, {"N", 2}, {"M", 2}, {"D", 1}}, .values = {{"noise", 1}}, .variant = variant});
    Binding binding = program.new_binding();
    const Buffer<float> mean = runtime.allocate<float>(8);
    const Buffer<float> var = runtime.allocate<float>(8);
    binding.bind("x_train", points)
        .bind("x_test", points)
        .bind("y_train", y)
        .bind("mean", mean)
        .bind("var", var)
        .launch();
    binding.check();
    CHECK(mean.read()[7] == doctest::Approx(4));
    CHECK(var.read()[0] == doctest::Approx(0.5));
    binding.set({{"noise", -2}}).launch();
    CHECK_HAS(refusal([&] { binding.check(); }), "not positive definite in batch entry 0");
  }
}

DEVICE_TEST_CASE("library steps follow a tensor to new memory") {
  const Runtime runtime = open_runtime(device);
  Binding binding =
      runtime.load("cholesky").specialise({.dims = {{"B", 8}, {"N", 1}}, .variant = "library"}).new_binding();
  const Buffer<float> a = runtime.upload(std::vector<float>(8, 9));
  const Buffer<float> first = runtime.allocate<float>(8);
  const Buffer<float> second = runtime.allocate<float>(8);
  binding.bind("a", a).bind("l", first).launch();
  binding.bind("a", first).bind("l", second).launch();
  CHECK(first.read()[7] == doctest::Approx(3));
  CHECK(second.read()[7] == doctest::Approx(std::sqrt(3)));
}

DEVICE_TEST_CASE("timing cuBLASLt's kernels leaves the caller's memory alone") {
  constexpr uint16_t one = 0x3f80, sixty_four = 0x4280;  // in bf16
  constexpr size_t count = size_t{64} * 64;
  const Runtime runtime = open_runtime(device);
  Binding binding = runtime.load("linear")
                        .specialise({.dims = {{"M", 64}, {"N", 64}, {"K", 64}}, .variant = "library"})
                        .new_binding();
  const std::vector ones(count, one);
  const Buffer<uint16_t> x = runtime.upload(ones);
  const Buffer<uint16_t> y = runtime.upload(ones);
  binding.bind("x", x).bind("w", x).bind("y", y);
  binding.check();
  CHECK(y.read() == ones);
  binding.launch();
  CHECK(y.read() == std::vector(count, sixty_four));
}

}  // namespace
}  // namespace kiln::test
