#pragma once

#include "compile/compiler.hpp"
#include "os/toolkit.hpp"

namespace kiln {

/// NVRTC in this process. A compile cannot be interrupted, so it is CompilerPool that enforces time and memory limits.
class NvrtcCompiler final : public Compiler {
 public:
  explicit NvrtcCompiler(const Toolkit& toolkit);
  ~NvrtcCompiler() override;

  CompileOutcome compile(const CompileJob& job, const Limits& limits) override;

 private:
  struct Api;

  [[nodiscard]] std::vector<std::string> options_for(const CompileJob& job) const;

  std::unique_ptr<const Api> api_;
  std::vector<std::string> include_folders_;
  int version_ = 0;  ///< 1300 for 13.0
};

}  // namespace kiln
