#pragma once

#include "trace/recorder.hpp"

namespace kiln {

/// The plan of a record that launches no kernel of the user's, with maps computed inside the kernels that read them
/// where that is cheap. Each value is rounded as it was before.
Plan fused_plan(Recorder&& recorder);

}  // namespace kiln
