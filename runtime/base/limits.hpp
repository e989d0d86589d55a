#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include "base/fields.hpp"

namespace kiln {

/// Path: bytes.
using SentFiles = std::map<std::string, std::string>;

/// What a request may reach.
struct Trust {
  /// Set for a request from elsewhere. Its paths lead only to these and to bundled files, and its compiler options must
  /// be known to be harmless.
  std::shared_ptr<const SentFiles> files;
  bool native_code = true;  ///< the host device, and binaries that Kiln did not compile

  KILN_FIELDS(files, native_code)
};

/// Bounds on what a request may cost. Each has a flag, which the error for exceeding it names.
struct Limits {
  int64_t spec_bytes = 1 << 20;
  int64_t spec_nodes = 100'000;
  int64_t spec_depth = 64;
  int64_t expression_bytes = 4 << 10;
  int64_t expression_depth = 128;
  int64_t rank = 16;
  int64_t steps = 100'000;
  int64_t kernels = 1000;
  int64_t shapes = 100'000;
  int64_t source_bytes = 64 << 20;
  int64_t log_bytes = 1 << 20;
  double memory_percent = 80;
  double compile_seconds = 120;
  int64_t compile_bytes = int64_t{8} << 30;
  std::optional<double> launch_seconds;
  double reference_seconds = 300;
  Trust trust;
  std::optional<double> launcher_seconds;

  [[nodiscard]] double launch_seconds_on(bool host) const { return launch_seconds.value_or(host ? 300 : 30); }

  KILN_FIELDS(spec_bytes, spec_nodes, spec_depth, expression_bytes, expression_depth, rank, steps, kernels, shapes,
              source_bytes, log_bytes, memory_percent, compile_seconds, compile_bytes, launch_seconds,
              reference_seconds, trust, launcher_seconds)
};

}  // namespace kiln
