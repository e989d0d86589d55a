#pragma once

#include "compile/nvrtc.hpp"

namespace kiln {

/// Does a job in this process: compiles each of its sources, and links them if need be.
class Toolchain {
 public:
  /// See Nvrtc for `precompiles`. Without it, this is thread-safe.
  Toolchain(Toolkit toolkit, bool precompiles) : toolkit_(std::move(toolkit)), nvrtc_(toolkit_, precompiles) {}

  /// `folder` is for the files of nvcc, and of precompiling. It may be empty for a job that has no slow headers.
  CompileOutcome compile(const CompileJob& job, const std::string& folder, const Limits& limits);

  /// The files and folders that a job needs to read.
  [[nodiscard]] std::vector<std::string> files_read_by(const CompileJob& job) const;

 private:
  Toolkit toolkit_;
  Nvrtc nvrtc_;
};

}  // namespace kiln
