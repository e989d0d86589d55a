#pragma once

#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {

/// Where a call's results and parameters are in the caller's frame.
struct CallSite {
  std::vector<Region> results;
  std::vector<Region> parameters;
};

/// For a function that the driver would supply: printf, or the failure of an assert. Any other is refused.
void emit_system_call(Decoder& d, std::string_view name, const CallSite& site);

}  // namespace kiln::ptx
