#pragma once

#include <mutex>

#include "compile/toolchain.hpp"

namespace kiln {

/// Compiles in this process, and so with no limit on NVRTC's time or memory. It needs no toolkit until it is used.
class LocalCompiler final : public Compiler {
 public:
  CompileOutcome compile(const CompileJob& job, const Limits& limits) override;

 private:
  std::mutex mutex_;
  std::optional<Toolchain> toolchain_;
};

}  // namespace kiln
