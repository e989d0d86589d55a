#pragma once

#include "evaluate/choice.hpp"

namespace kiln {

/// The points of the requested variants that apply, the most promising first: those that differ from a variant's
/// defaults in no param, then in one, and so on. A param that the request sets has only that value.
std::vector<Point> search_space(const Task& task, Answer& answer);

}  // namespace kiln
