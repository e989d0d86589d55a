// NVRTC has no standard headers. Kiln supplies small ones, and only to the kernels that ask for them.
#pragma once

#include "source/unit.hpp"

namespace kiln {

struct SystemHeaders {
  std::vector<SourceFile> shims;
  std::vector<std::string> from_toolkit;
};

/// Sorts a unit's system headers, and those that their shims include, into Kiln's and the toolkit's.
SystemHeaders nvrtc_headers(std::vector<std::string> names);

/// The lines that give device code the part of PyTorch that it can use, if the texts want any of it.
std::string torch_for_kernels(const std::vector<std::string_view>& texts);

/// What nvcc would have declared without an include (`uint32_t`, `M_PI`, `__half`), for just those names that the texts
/// use and do not declare themselves.
std::string implicit_declarations(const std::vector<std::string_view>& texts);

}  // namespace kiln
