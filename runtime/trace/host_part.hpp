// The half of a CUDA source that g++ builds. A kernel's body becomes a stub that reports its name and arguments, device
// functions go, and each `<<<>>>` becomes a call. Comments and empty lines go too, so that no edit inside a kernel
// changes the text.
#pragma once

#include "source/unit.hpp"

namespace kiln {

/// A function that is defined outside any class, and is no template.
struct HostFunction {
  std::string name;  ///< with its namespaces
  Location where;
  int last_line = 0;
  std::vector<Named<std::string>> parameters;  ///< each with its default as written; either may be empty
  bool launches = false;                       ///< itself, or through what it calls
  bool is_called = false;                      ///< by any other but `main`
  size_t file = 0;                             ///< among the host part's
  size_t end = 0;                              ///< of its definition, in that file

  KILN_FIELDS(name, where, last_line, parameters, launches, is_called, file, end)
};

/// Kernels that share a name, with each one's parameters as they are written.
using Overloads = std::vector<Named<std::vector<std::string>>>;

struct HostPart {
  std::vector<SourceFile> files;        ///< the main file first
  std::vector<std::vector<int>> lines;  ///< for each line of each file, the line of the unit's file that it was
  std::vector<Location> launches;       ///< of each `<<<>>>` outside a macro, by the number that its call passes
  std::vector<HostFunction> functions;
  std::vector<std::string> shared_variables;  ///< in device memory, and named by several functions
  Overloads overloaded_kernels;
  bool has_exports = false;  ///< through pybind11 or TORCH_LIBRARY
  SourceMap map;

  /// The user's place for a line of one of the files.
  [[nodiscard]] std::optional<Location> locate(std::string_view file, int64_t line) const;
};

HostPart host_part_of(const Unit& unit);

/// Where a parameter's declaration has its name, or would have it, and whether it does.
std::pair<size_t, bool> find_parameter_name(std::span<const std::string_view> parameter);

/// Fills in a part's functions and overloaded kernels, and whether it exports any, from its files.
void outline_host_part(HostPart& part);

}  // namespace kiln
