// The metrics that Kiln asks CUPTI for, under the names that Nsight Compute gives them too.
#pragma once

#include <map>

#include "device/counters.hpp"

namespace kiln {

std::vector<std::string> wanted_metrics();

/// One kernel's values, by name. Those that the GPU lacks are absent.
using MetricValues = std::map<std::string, double, std::less<>>;

/// Each kernel's median values over several readings.
std::vector<MetricValues> median_metrics(const std::vector<std::vector<MetricValues>>& readings);

Counters combine_metrics(const std::vector<MetricValues>& kernels);

}  // namespace kiln
