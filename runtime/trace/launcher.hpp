// A source's host code, built with g++ against Kiln's own small PyTorch and CUDA runtime.
#pragma once

#include "compile/builder.hpp"
#include "trace/host_part.hpp"

namespace kiln {

/// The code from `address` up to the next row's is of this place, or of no place of the user's.
struct LineRow {
  int64_t address = 0;
  Location where;

  KILN_FIELDS(address, where)
};

/// All that is needed to call a launcher. A bundle keeps it whole.
struct BuiltLauncher {
  std::string runner;  ///< the program that confines itself and then loads the library
  std::string library;
  std::vector<LineRow> lines;  ///< by address
  std::vector<Location> launches;
  std::vector<HostFunction> functions;
  std::vector<std::string> shared_variables;
  Overloads overloaded_kernels;

  /// The user's line at an address in the library.
  [[nodiscard]] std::optional<Location> locate(int64_t address) const;

  KILN_FIELDS(runner, library, lines, launches, functions, shared_variables, overloaded_kernels)
};

/// Takes it from the bundle or the cache where it can. `source.name` is the function that is wanted, if that is known.
BuiltLauncher build_launcher(const KernelSource& source, Cache& cache, const BuildOptions& options);

/// Its key among a bundle's kernels.
std::string launcher_identity(const KernelSource& source);

}  // namespace kiln
