// A Python file that calls `load_inline` gives up its literal strings. It is read, and never run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace kiln {

struct PythonExtension {
  std::string code;                 ///< its CUDA and C++, each line with the number that it has in the file
  std::vector<std::string> flags;   ///< those of `extra_cuda_cflags` that are literal
  std::string function;             ///< the one that `forward` calls, if it calls one
  std::optional<Error> other_work;  ///< the first thing that `forward` does besides
};

inline bool is_python_path(const std::string& path) { return path.ends_with(".py"); }

/// Fails if the file has no such code, or computes it.
PythonExtension read_python_extension(std::string_view text, const std::string& path);

}  // namespace kiln
