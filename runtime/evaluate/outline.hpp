#pragma once

#include "evaluate/task.hpp"

namespace kiln {

/// The parts that a command's work falls into.
struct Outline : Answer {
  std::vector<std::string> variants;  ///< that `check` would try
  std::vector<Named<int64_t>> cases;  ///< that `bench` and `tune` would take, each with the points of its search
};

void outline_task(const Task& task, const Target& target, Outline& outline);

}  // namespace kiln
