#pragma once

#include "verify/result.hpp"

namespace kiln {

struct Measurement {
  double median_us = 0;
  double p10_us = 0;
  double p90_us = 0;
  int64_t samples = 0;
  bool as_graph = false;
  bool warm_l2 = false;
  std::optional<Clocks> clocks;  ///< during the sampling

  KILN_FIELDS(median_us, p10_us, p90_us, samples, as_graph, warm_l2, clocks)
};

/// What a variant takes to run.
struct Cost {
  std::string variant;
  int64_t launches = 0;
  int64_t peak_bytes = 0;
  std::optional<Measurement> time;

  KILN_FIELDS(variant, launches, peak_bytes, time)
};

/// What the device was measured to do at best.
struct Ceilings {
  double copy_us = 0;                 ///< for a copy that moves as many bytes as the problem does
  std::optional<double> gflop_per_s;  ///< of a large matrix product in the same dtype

  KILN_FIELDS(copy_us, gflop_per_s)
};

/// The two lines of a roofline, from a large copy and a large matrix product.
struct Roofline {
  double gb_per_s = 0;
  double gflop_per_s = 0;

  /// In FLOPs for each byte.
  [[nodiscard]] double ridge() const { return gflop_per_s / gb_per_s; }

  KILN_FIELDS(gb_per_s, gflop_per_s)
};

/// One variant on one shape, checked and timed.
struct RunResult : VerifyResult {
  std::optional<bool> automatic;  ///< among several runs, whether `run` would choose this one
  std::optional<Cost> cost;
  std::optional<Cost> baseline;
  std::optional<Ceilings> ceilings;
  std::optional<Roofline> roof;
  std::optional<double> physical_floor_us;

  /// Null unless it was timed and was right.
  [[nodiscard]] const Measurement* time() const { return cost && cost->time ? &*cost->time : nullptr; }
  [[nodiscard]] std::optional<double> speedup() const;
  /// FLOPs for each byte.
  [[nodiscard]] std::optional<double> intensity() const;
  /// Whether it was timed as faster than the card could do the spec's `work`.
  [[nodiscard]] bool is_implausible() const {
    return time() != nullptr && time()->median_us < physical_floor_us.value_or(0);
  }

  /// The least time that the ceilings allow, and whether arithmetic rather than memory sets it.
  struct Floor {
    double microseconds;
    bool is_compute;
    double share;  ///< of the time that was measured; 1 is the speed of light
  };
  [[nodiscard]] std::optional<Floor> floor() const;  ///< nothing unless it was timed

  KILN_FIELDS_AFTER(VerifyResult, automatic, cost, baseline, ceilings, roof, physical_floor_us)
};

/// A run that has come only this far.
inline RunResult as_run(const CompileResult& compiled) { return {{compiled}}; }
inline RunResult as_run(const Answer& answer) { return {{{answer}}}; }

}  // namespace kiln
