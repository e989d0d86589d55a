#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace kiln {

/// The sample that is nearest to this share of the way from the least to the greatest. There must be one.
inline double quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return samples[std::lround(share * static_cast<double>(samples.size() - 1))];
}

}  // namespace kiln
