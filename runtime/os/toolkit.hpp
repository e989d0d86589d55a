#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/shared_library.hpp"

namespace kiln {

/// Where the CUDA toolkit's parts are.
struct Toolkit {
  std::string root;
  std::string library_folder;
  std::vector<std::string> include_folders;

  /// The path of a library, given a name such as "cublas".
  [[nodiscard]] std::string library(const std::string& name) const;

  /// A program of the toolkit's, or else from PATH.
  [[nodiscard]] std::optional<std::string> program(const std::string& name) const;
};

/// The toolkit at KILN_CUDA_HOME if that is set. Otherwise the first with NVRTC and headers among CUDA_HOME, CUDA_PATH,
/// the one that Kiln was built with, and the usual places.
Toolkit find_toolkit();

/// The include folder of an installed CUTLASS: under CUTLASS_PATH, beside a toolkit, or where tools/setup puts it.
std::optional<std::string> find_cutlass();

/// One of the toolkit's libraries, on a machine that may have no more of the toolkit than that: its path, or else its
/// name with this major version, for the loader to look for.
std::string find_cuda_library(const std::string& name, int major_version);

}  // namespace kiln
