// An engine on the host device with a made-up clock, so that what `bench` and `tune` decide can be tested with no GPU.
#pragma once

#include "commands/engine.hpp"
#include "commands/job.hpp"
#include "compile/pool.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {

/// A launch takes 10 us, and one more for each thread by which its block differs from the best size. A copy takes 4 us
/// and a matrix product 1 us. Clearing the L2 cache adds 100 us.
struct Clock {
  int best_block = 128;
  std::string name = "Clocked";
  std::string uuid;
  int sm_count = 1;
  bool faults_are_fatal = false;
  std::optional<Peaks> peaks;
};

class ClockedEngine {
 public:
  /// Tuning records go in the sandbox's folder `cache`.
  explicit ClockedEngine(const Sandbox& box, const Clock& clock = {}, const Progress& progress = {});

  /// A request for the sandbox's spec.yaml on this device.
  template <class Asked>
  [[nodiscard]] Asked request(Pairs settings = {}) const {
    Asked asked;
    asked.spec = spec_;
    asked.settings = std::move(settings);
    asked.device = "clocked";
    asked.sampling.seconds = 1e-6;
    return asked;
  }

  RunResult run(Pairs settings = {}) { return engine_.answer(request<RunRequest>(std::move(settings))); }
  BenchResult bench(Pairs settings = {}) { return engine_.answer(request<BenchRequest>(std::move(settings))); }
  TuneResult tune(Pairs settings = {}) { return engine_.answer(request<TuneRequest>(std::move(settings))); }
  Engine* operator->() { return &engine_; }
  Engine& operator*() { return engine_; }

 private:
  std::string spec_;
  CompilerPool pool_;
  Engine engine_;
};

/// out = 2 x, whose variant `tuned` has the param BLOCK with these values and runs `mistake` at its end. The baseline,
/// `plain`, has blocks of 8.
std::string tunable_spec(std::string_view blocks, std::string_view mistake = "", std::string_view default_block = "32");

}  // namespace kiln::test
