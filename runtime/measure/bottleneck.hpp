#pragma once

#include "measure/profile.hpp"

namespace kiln {

/// Says in plain words, from the figures in the result's profile, what holds back each step and the whole.
void name_bottlenecks(const Target& target, ProfileResult& result);

/// What a warp is waiting for, given CUPTI's name for that.
std::string_view describe_stall(std::string_view reason);

}  // namespace kiln
