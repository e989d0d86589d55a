#pragma once

#include "trace/recorder.hpp"

namespace kiln {

/// c = alpha a b + beta c, for batches of matrices with any strides.
void multiply_into(Recorder& recorder, const View& c, const View& a, const View& b, double alpha, double beta);

}  // namespace kiln
