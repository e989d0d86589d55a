#pragma once

#include "select/result.hpp"

namespace kiln {

struct DoctorResult : Answer {
  struct Finding {
    std::string name;
    bool ok = false;
    std::string detail;  ///< what was found, or what is wrong
    std::string remedy;  ///< what is lost without it, and how to get it
  };

  std::vector<Finding> findings;
};

/// Tries each thing that Kiln relies on. It is an `environment_error` only if no kernel could be compiled and run.
DoctorResult run_doctor(Compiler& compiler, const CacheSettings& cache);

}  // namespace kiln
