#pragma once

#include <cstdint>
#include <optional>

namespace kiln {

/// Bounds on what a request may cost. Each has a flag, which the error for exceeding it names.
struct Limits {
  int64_t spec_bytes = 1 << 20;
  int64_t spec_nodes = 100'000;
  int64_t spec_depth = 64;
  int64_t expression_bytes = 4 << 10;
  int64_t expression_depth = 128;
  int64_t rank = 16;
  int64_t steps = 100'000;
  int64_t shapes = 100'000;
  int64_t source_bytes = 64 << 20;
  int64_t log_bytes = 1 << 20;
  double memory_percent = 80;
  double compile_seconds = 120;
  int64_t compile_bytes = int64_t{8} << 30;
  std::optional<double> launch_seconds;  ///< 30 on a GPU and 300 on the host when unset
  double reference_seconds = 300;
};

}  // namespace kiln
