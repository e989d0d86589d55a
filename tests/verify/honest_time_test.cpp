// No timed launch may profit from an earlier one.
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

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
