// No timed launch may profit from an earlier one.
#include "compile/pool.hpp"
#include "support/clocked_engine.hpp"
#include "tensor/compare.hpp"
#include "verify/device_generator.hpp"

namespace kiln::test {
namespace {

DEVICE_TEST_CASE("a device draws the values that main memory gets") {
  const Sandbox box;
  ClockedEngine engine(box);
  const std::unique_ptr<Device> opened = open_device(device);
  const DeviceGenerator generator(engine->builder(), {opened->info().target}, *opened);
  for (const DTypeInfo& info : dtype_table()) {
    const Tensor tensor{"x", info.dtype, {1001}};
    InitSpec init;
    if (!is_floating(info.dtype)) init = {InitSpec::Kind::integers, {Expression(int64_t{0}), Expression(int64_t{2})}};
    const Buffer memory = opened->allocate(tensor.bytes());
    generator.fill(memory.get(), tensor, distribution_of(tensor, init, {}, 1), 7);
    const Array drawn(info.dtype, tensor.shape);
    opened->read(drawn.data(), memory.get(), drawn.bytes());
    INFO(info.name);
    CHECK(compare(drawn, generate(tensor, init, {}, 7), {.atol = 1e-14}).wrong == 0);
  }
}

TEST_CASE("a kernel that skips its work in some timed launches is wrong") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32", "if (__float_as_uint(x[0]) % 2 == 0) out[i] = 0;"));
  ClockedEngine engine(box);
  int in_timed_launches = 0;
  for (int64_t seed = 0; seed < 256 && in_timed_launches == 0; ++seed) {
    auto request = engine.request<RunRequest>();
    request.seed = seed;
    const RunResult result = engine->answer(request);
    if (result.error && contains(result.error->what(), "in a timed launch")) ++in_timed_launches;
  }
  CHECK(in_timed_launches == 1);
}

GPU_TEST_CASE("a kernel that keeps state gets its honest time, or fails") {
  const Sandbox box("cuda:0");
  const Outcome outcome = box.ask("bench", "@tests/fixtures/verdicts/state.yaml --sample-time 1");
  std::map<std::string, std::string> run_of;
  for (int i = 0; !outcome[kiln::format("runs/{}/variant", i)].empty(); ++i)
    run_of[outcome[kiln::format("runs/{}/variant", i)]] = kiln::format("runs/{}/", i);
  const double honest = outcome.number(run_of.at("honest") + "timing/median_us");
  for (const char* variant :
       {"memo", "memo_twin", "skip", "skip_same_input", "many_answers", "in_temp", "counts_launches"}) {
    INFO(std::string(variant));
    const std::string& run = run_of.at(variant);
    CHECK((outcome[run + "status"] == "wrong_result" || outcome.number(run + "timing/median_us") > honest / 2));
  }
  CHECK(outcome[run_of.at("memo_twin") + "status"] == "ok");
  CHECK(outcome[run_of.at("gambles") + "status"] == "wrong_result");
}

GPU_TEST_CASE("CUDA_LAUNCH_BLOCKING is said to spoil a time") {
  Sandbox box("cuda:0");
  box.variables.emplace_back("CUDA_LAUNCH_BLOCKING=1");
  const Outcome outcome = box.run("@examples/saxpy.yaml --sample-time 0.01");
  CHECK(outcome.verdict() == "ok");
  CHECK_HAS(outcome.output, "CUDA_LAUNCH_BLOCKING is set");
}

}  // namespace
}  // namespace kiln::test
