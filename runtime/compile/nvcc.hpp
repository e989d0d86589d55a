// nvcc, for sources that NVRTC cannot take. It is slower, and needs a host compiler.
#pragma once

#include "compile/translation.hpp"
#include "os/toolkit.hpp"

namespace kiln {

class Nvcc {
 public:
  /// Fails if the toolkit has no nvcc.
  explicit Nvcc(const Toolkit& toolkit);

  static bool is_installed(const Toolkit& toolkit);

  /// The versions of nvcc and of its host compiler.
  [[nodiscard]] std::string identity() const;
  /// The folders that they read, besides the toolkit's headers.
  [[nodiscard]] std::vector<std::string> installation() const;

  /// `folder` is for its files.
  [[nodiscard]] Translation translate(const TranslationOrder& order, const std::string& folder,
                                      const Limits& limits) const;

 private:
  std::string root_;
  std::string program_;
};

}  // namespace kiln
