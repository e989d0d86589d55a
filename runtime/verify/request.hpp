#pragma once

#include "select/request.hpp"

namespace kiln {

/// How inputs are made, and whether outputs are checked.
struct VerifyRequest : Request {
  std::optional<int64_t> seed;
  double input_scale = 1;
  bool check = true;
  std::string pattern;  ///< one of `input_patterns`, or empty
  bool allows_races = false;

  KILN_FIELDS_AFTER(Request, seed, input_scale, check, pattern, allows_races)
};

}  // namespace kiln
