// What the host device can watch for in a launch, beyond faults. Either check runs the launch on one core.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace kiln {

/// A race ends the launch with a `runtime_error` that names both accesses.
struct RaceCheck {
  /// Once a launch has made this many accesses, and has run two clusters, its later blocks are not watched. After
  /// eight times as many, nothing is.
  int64_t most_accesses = INT64_MAX;
  std::set<std::string> inputs;     ///< tensors that are left out, since nothing may write them
  std::set<std::string> too_large;  ///< filled in: those that there was no memory to track
  bool has_stopped_early = false;
  bool has_found_race = false;
};

/// Reads of shared memory and temps that nothing has written. They give zeros, except on the line that is `kept`.
struct UnsetReadCheck {
  /// An element is unset while it holds this in every byte.
  struct Temp {
    std::string name;
    int64_t element_bytes = 0;
    uint8_t poison = 0;
  };

  struct Read {
    Location where;
    std::string text;
  };

  std::vector<Temp> temps;
  std::optional<size_t> kept;  ///< among `reads`
  std::vector<Read> reads;     ///< added to: the first on each line
};

}  // namespace kiln
