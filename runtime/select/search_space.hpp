#pragma once

#include "select/selection.hpp"

namespace kiln {

/// The points of the requested variants that apply, the most promising first: those that differ from a variant's
/// defaults in no param, then in one, and so on. A param that the request sets has only that value.
std::vector<TuningPoint> search_space(const Workload& workload, Answer& answer);

}  // namespace kiln
