#pragma once

#include "verify/request.hpp"

namespace kiln {

/// How launches are timed.
struct Sampling {
  double seconds = 0.25;  ///< shared by all that are timed together
  bool warm_l2 = false;

  KILN_FIELDS(seconds, warm_l2)
};

struct TimedRequest : VerifyRequest {
  Sampling sampling;
  bool measures_roof = false;  ///< for a roofline

  KILN_FIELDS_AFTER(VerifyRequest, sampling, measures_roof)
};

}  // namespace kiln
