#pragma once

#include "source/unit.hpp"

namespace kiln {

struct Diagnostic {
  bool is_error = false;
  Location where;
  std::string message;
  std::string context;  ///< the source line, a caret, and any notes

  /// As compilers print it: "file:line: error: message", then the context.
  [[nodiscard]] std::string text() const;
};

/// NVRTC's log in terms of the user's files, errors first.
std::vector<Diagnostic> read_diagnostics(std::string_view log, const SourceMap& map);

/// The error for a failed NVRTC compile: its first diagnostic, with all of them as the detail.
Error compile_failure(std::string_view log, const SourceMap& map);

}  // namespace kiln
