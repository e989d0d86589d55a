#pragma once

#include <optional>
#include <utility>
#include <vector>

namespace kiln {

/// Chooses which of a ramp's steps to run, so that all of them together fit in a time.
class RampSchedule {
 public:
  /// `work` has a figure for each step, of which only the ratios matter.
  RampSchedule(std::vector<double> work, double seconds) : work_(std::move(work)), seconds_left_(seconds) {}

  /// Given how long a step took, the one to run next, if there is one and the time for it.
  std::optional<size_t> after(size_t step, double seconds);

 private:
  std::vector<double> work_;
  double seconds_left_;
  double last_seconds_ = 0;
};

}  // namespace kiln
