#pragma once

#include "spec/spec.hpp"

namespace kiln {

/// What is asked of Kiln, whichever way it arrives.
struct Request {
  std::string spec;                          ///< a bundled name or a path
  std::vector<Named<std::string>> settings;  ///< of dims, scalars and params
  std::string dtype;
  std::string variant;
  std::string case_name;
  std::string device = "auto";
  Limits limits;

  // For `run`.
  std::vector<Named<std::string>> inputs;    ///< tensor: path
  std::vector<Named<std::string>> expected;  ///< output: path, in place of the reference
  std::string output_dir;
  std::optional<uint64_t> seed;
  bool check = true;
  bool time = true;

  // For `compile`.
  std::string arch;
  std::string emit;  ///< source, ptx, cubin or sass
};

}  // namespace kiln
