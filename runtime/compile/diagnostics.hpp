#pragma once

#include "source/device_source.hpp"

namespace kiln {

struct Diagnostic {
  bool is_error = false;
  Location where;
  std::string message;
  std::string context;  ///< the source line, a caret, and any notes

  /// As compilers print it: "file:line: error: message", then the context.
  [[nodiscard]] std::string text() const;
};

/// The errors in a log, as they are.
std::vector<CompilerMessage> errors_in(std::string_view log);

/// A compiler's log in terms of the user's files, errors first.
std::vector<Diagnostic> read_diagnostics(std::string_view log, const SourceMap& map);

/// The error for a failed compile: its first diagnostic, with all of them as the detail.
Error compile_failure(std::string_view log, const SourceMap& map);

}  // namespace kiln
