#include "verify/ramp_schedule.hpp"

#include <algorithm>
#include <cmath>

namespace kiln {

std::optional<size_t> RampSchedule::after(size_t step, double seconds) {
  seconds_left_ -= seconds;
  // Much of a step's time is the same at every size.
  const double growing = std::max(seconds - std::exchange(last_seconds_, seconds), seconds / 8);
  // Never further than two steps, since the time may grow faster than the problem says.
  for (const size_t stride : {2, 1}) {
    if (step + stride >= work_.size()) continue;
    const double growth = std::max(work_[step + stride] / work_[step], std::pow(4, stride));
    if (seconds + growing * growth < seconds_left_) return step + stride;
  }
  return std::nullopt;
}

}  // namespace kiln
