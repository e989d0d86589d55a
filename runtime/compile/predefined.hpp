#pragma once

#include <string>
#include <vector>

namespace kiln {

/// The version to assume where NVRTC has not been asked: 1300 for 13.0.
inline constexpr int newest_nvrtc = 1300;

/// Directives for the macros that NVRTC and its options define, as far as sources test for them. One that is missing or
/// wrong here costs a compile and no more, since the compiler checks each condition.
std::string predefined_macros(const std::string& arch, const std::vector<std::string>& options, int nvrtc_version);

}  // namespace kiln
