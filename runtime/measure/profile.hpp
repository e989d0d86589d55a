#pragma once

#include "measure/result.hpp"

namespace kiln {

/// The launches that one step of a spec makes; several if it is in a loop.
struct StepProfile {
  /// Of the step's slowest launch, or else its first.
  struct KernelFigures {
    Geometry geometry;
    Resources resources;
    Occupancy occupancy;

    KILN_FIELDS(geometry, resources, occupancy)
  };

  std::string name;
  Location where;
  int64_t launches = 0;
  std::optional<double> microseconds;  ///< of them all
  std::optional<KernelFigures> kernel;
  std::optional<Counters> counters;  ///< of the slowest
  std::string bottleneck;

  KILN_FIELDS(name, where, launches, microseconds, kernel, counters, bottleneck)
};

struct Profile {
  std::vector<StepProfile> steps;
  std::string why_no_counters;
  std::string bottleneck;

  KILN_FIELDS(steps, why_no_counters, bottleneck)
};

struct ProfileResult : RunResult {
  std::optional<Profile> profile;

  KILN_FIELDS_AFTER(RunResult, profile)
};

}  // namespace kiln
