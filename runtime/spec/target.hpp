#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include "base/fields.hpp"

namespace kiln {

/// What a plan may be specialised for.
struct Target {
  int arch = 0;           ///< compute capability: 90 for 9.0
  std::string arch_name;  ///< as the compiler spells it: sm_90, sm_90a
  int sm_count = 0;
  int64_t max_shared = 0;  ///< bytes a block may have, after opting in
  bool on_host = false;

  KILN_FIELDS(arch, arch_name, sm_count, max_shared, on_host)
};

/// The architecture assumed where there is no GPU to ask.
inline constexpr std::string_view default_arch = "sm_90";

/// A typical card of the named architecture, for compiling without one.
Target nominal_target(std::string_view arch_name);

}  // namespace kiln
