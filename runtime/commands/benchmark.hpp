#pragma once

#include "measure/timing.hpp"
#include "select/selection.hpp"
#include "verify/verifier.hpp"

namespace kiln {

/// One configuration in a benchmark. What goes wrong with it goes in its result, and stops no other.
struct BenchmarkEntry {
  RunResult result;
  std::optional<Chosen> chosen;  ///< unset if it could not be built
  bool is_checked = true;        ///< false for a baseline that is there only to be compared with
};

/// Several configurations on one shape, checked against the same expected values and timed in turns.
class Benchmark {
 public:
  /// `blank` is what each entry's result starts as.
  Benchmark(const Workload& workload, const VerifyRequest& request, Builder& builder, Device& device, RunResult blank);

  /// Calls `build(i, result)` for each i below `count`, in parallel.
  [[nodiscard]] std::vector<BenchmarkEntry> build(size_t count,
                                                  const std::function<Chosen(size_t, RunResult&)>& build) const;
  [[nodiscard]] std::vector<BenchmarkEntry> build(const std::vector<Configuration>& configurations) const;

  /// Checks each entry, times those that pass beside `others`, and checks the timed launches. An entry that leaves
  /// the device lost ends the benchmark, and no entry then has a time.
  void run(std::span<BenchmarkEntry> entries, const Sampling& sampling, ProgramsToTime others = {});

  /// The same beside the spec's baseline, which joins the entries unless it is one of them.
  void run_with_baseline(std::vector<BenchmarkEntry>& entries, const Sampling& sampling, ProgramsToTime others = {});

  void skip_diagnosis() { verifier_.skip_diagnosis(); }

  [[nodiscard]] const RunResult& blank() const { return blank_; }

 private:
  void check_first_launch(BenchmarkEntry& entry, std::optional<GuardedProgram>& guarded);

  const Workload& workload_;
  Builder& builder_;
  Device& device_;
  RunResult blank_;
  Verifier verifier_;
  int64_t timing_bytes_ = 0;  ///< that the entries which are loaded will take while they are timed
  // Made when first needed and then kept, so that the entries share the reference's runs.
  std::optional<Verifier::InputSet> first_;
  std::optional<Verifier::InputSet> second_;
};

}  // namespace kiln
