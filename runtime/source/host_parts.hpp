// NVRTC takes device code only, and files that were written for nvcc or PyTorch's `load_inline` have more.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace kiln {

/// Whether a system header is for host code alone, as <iostream>, <cublas_v2.h> and <torch/extension.h> are.
bool is_host_header(std::string_view name);

/// What stands in for those headers: the part of what they bring with them that this device code may rely on.
std::string host_header_stand_in(const std::vector<std::string_view>& texts);

struct SourceText {
  std::string* text;
  Location start;
};

/// Blanks the host functions, and the declarations that only they use, leaving every line where it was. `roots` is
/// code from outside the files that uses them, the kernel's name above all. Fails if that needs PyTorch's types.
void set_host_parts_aside(std::span<const SourceText> files, std::string_view roots);

}  // namespace kiln
