#pragma once

#include "measure/timing.hpp"
#include "select/selection.hpp"
#include "verify/verifier.hpp"

namespace kiln {

/// One configuration in a contest. What goes wrong with it goes in its result, and stops no other.
struct BenchmarkEntry {
  Result result;
  std::optional<Chosen> chosen;  ///< unset if it could not be built
  bool is_judged = true;         ///< false for a baseline that is there only to be compared with
};

/// Several configurations on one shape, checked against the same expected values and timed in turns.
class Benchmark {
 public:
  /// `blank` is what each entrant's result starts as.
  Benchmark(const Workload& workload, Builder& builder, Device& device, Result blank);

  /// Calls `build(i, result)` for each i below `count`, in parallel.
  [[nodiscard]] std::vector<BenchmarkEntry> enter(size_t count,
                                                  const std::function<Chosen(size_t, Result&)>& build) const;
  [[nodiscard]] std::vector<BenchmarkEntry> enter(const std::vector<Configuration>& configurations) const;

  /// Checks each entrant, times those that pass beside `others`, and checks the timed launches. An entrant that leaves
  /// the device lost ends the race, and no entrant then has a time.
  void race(std::span<BenchmarkEntry> entrants, const Sampling& sampling, Lineup others = {});

  /// A race beside the spec's baseline, which joins the entrants unless it is one of them.
  void race_baseline(std::vector<BenchmarkEntry>& entrants, const Sampling& sampling, Lineup others = {});

  [[nodiscard]] const Result& blank() const { return blank_; }

 private:
  void qualify(BenchmarkEntry& entrant, std::optional<GuardedProgram>& guarded);

  const Workload& workload_;
  Builder& builder_;
  Device& device_;
  Result blank_;
  Verifier exam_;
  // Made when first needed and then kept, so that the reference runs twice however many entrants there are.
  std::optional<Verifier::InputSet> first_;
  std::optional<Verifier::InputSet> timed_;
};

inline bool is_left_out(const Workload& workload, const VariantSpec& variant) {
  return std::ranges::count(workload.request.portion.left_out, variant.name) > 0;
}

/// Specialises the task for each chosen case in turn, and calls `visit(workload, blank, index, count)`. A case's
/// failure becomes a run of the series, and the series' error if that is its first. A lost device ends the series.
void for_each_case(const Workload& workload, Device& device, Series& series,
                   const std::function<void(const Workload&, const Result&, size_t, size_t)>& visit);

}  // namespace kiln
