#pragma once

#include <span>

#include "compile/translation.hpp"
#include "os/toolkit.hpp"

namespace kiln {

enum class LinkMode {
  plain,
  optimised,  ///< across the inputs that are LTO-IR
  to_ptx,     ///< the same where all are, and only as far as PTX
};

/// Links cubins, PTX, LTO-IR, fatbins, objects and archives with nvJitLink. After a failure there is only a log.
Translation link_code(const Toolkit& toolkit, std::span<const SourceFile> inputs, const std::string& arch,
                      LinkMode mode);

}  // namespace kiln
