#include "measure/result.hpp"
#include <algorithm>

namespace kiln {

std::optional<double> RunResult::speedup() const {
  if (time() == nullptr || !baseline || !baseline->time) return std::nullopt;
  return baseline->time->median_us / time()->median_us;
}

std::optional<double> RunResult::intensity() const {
  return flops && bytes > 0 ? std::optional(*flops / bytes) : std::nullopt;
}

std::optional<RunResult::Floor> RunResult::floor() const {
  if (!ceilings || time() == nullptr) return std::nullopt;
  const double compute_us = flops && ceilings->gflop_per_s ? *flops / *ceilings->gflop_per_s / 1e3 : 0;
  const double least = std::max(compute_us, ceilings->copy_us);
  return Floor{least, compute_us > ceilings->copy_us, least / time()->median_us};
}

}  // namespace kiln
