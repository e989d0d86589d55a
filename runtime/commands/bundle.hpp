#pragma once

#include "select/workload.hpp"

namespace kiln {

struct BundleReport : Answer {
  struct Part {
    std::string arch;
    int64_t shapes = 0;
    int64_t kernels = 0;
  };

  std::string path;  ///< set once it is written
  int64_t bytes = 0;
  std::vector<Part> parts;
};

/// Writes the spec, and every kernel that `run` or the library needs for the request's shapes, dtypes and
/// architectures.
void make_bundle(const Workload& workload, Builder& builder, const Progress& progress, BundleReport& report);

}  // namespace kiln
