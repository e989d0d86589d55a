// NVRTC has no standard headers. Kiln supplies small ones, and only to the kernels that ask for them.
#pragma once

#include <set>

#include "source/unit.hpp"

namespace kiln {

/// Whether a system header is for host code alone, as <iostream>, <cublas_v2.h> and <torch/extension.h> are.
bool is_host_header(std::string_view name);

/// Whether a system header is of CUB, Thrust or libcu++, or includes one. These are slow to compile.
bool is_template_library(std::string_view name);

/// Whether a word has the form of a macro from one of those.
bool is_toolkit_macro(std::string_view word);

/// What NVRTC reads for a system header; nothing for one that comes from the toolkit.
std::optional<std::string> shim_text(const std::string& name);

struct SystemHeaders {
  std::vector<SourceFile> shims;
  std::vector<std::string> from_toolkit;
};

/// Sorts a unit's system headers, and those that they include in turn, into Kiln's and the toolkit's.
SystemHeaders nvrtc_headers(std::vector<std::string> names);

struct SourceWords {
  std::vector<std::string_view> used;  ///< the tokens, in order
  std::set<std::string_view> declared;
  std::set<std::string_view> included;
  std::string_view kernel;  ///< its name expression
};

/// The tokens of a text, those within its directives too.
std::vector<std::string_view> words_of(std::string_view text);

/// Whether a text may name something that NVRTC's `--minimal` leaves out.
bool may_use_runtime_api(std::string_view text);

/// Includes for what the source uses and nvcc would have had already, by itself or through a header for host code:
/// `__half`, `std::is_same`, `at::Half`.
std::string implicit_includes(const SourceWords& words);

/// The same for single names that the source does not declare itself: `uint32_t`, `M_PI`.
std::string implicit_declarations(const SourceWords& words);

}  // namespace kiln
