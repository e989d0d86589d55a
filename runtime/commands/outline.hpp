#pragma once

#include "select/workload.hpp"

namespace kiln {

/// The parts that a command's work falls into.
struct Outline : Answer {
  std::vector<std::string> variants;  ///< that `check` would try
  std::vector<Named<int64_t>> cases;  ///< that `bench` and `tune` would take, each with the points of its search
};

void outline_task(const Workload& workload, const Target& target, Outline& outline);

}  // namespace kiln
