// The device's own limits, measured by the same method as the variants that are held up to them.
#pragma once

#include "measure/timing.hpp"

namespace kiln {

/// A device-to-device copy that reads and writes this many bytes in all, ready to be timed in a to_time.
class CopyCeiling {
 public:
  CopyCeiling(double bytes, Device& device, LaunchRules rules);

  void join(ProgramsToTime& to_time) { to_time.push_back({&guarded_, &cost_}); }
  [[nodiscard]] double microseconds() const { return cost_.time->median_us * scale_; }

 private:
  Program program_;
  double scale_;  ///< above 1 where so large a copy is not worth its memory
  GuardedProgram guarded_;
  Cost cost_;
};

/// The microseconds of such a copy, timed alone.
double time_copy(double bytes, const Sampling& sampling, Device& device, LaunchRules rules);

/// The GFLOP/s of cuBLAS on a large square product of random matrices.
double measure_flop_ceiling(DType dtype, Device& device, LaunchRules rules);

/// Gives each timed result the roof for its dtype.
void measure_roofs(std::span<RunResult> results, Device& device, LaunchRules rules);

}  // namespace kiln
