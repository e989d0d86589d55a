#include "compile/local_compiler.hpp"

#include <future>

namespace kiln {

CompileOutcome LocalCompiler::compile(const CompileJob& job, const Limits& limits) {
  {
    const std::scoped_lock lock(mutex_);
    if (!toolchain_) toolchain_.emplace(find_toolkit(), false);
  }
  std::optional<ScratchFolder> scratch;
  if (job.uses_nvcc) scratch.emplace();
  // NVRTC needs far more stack than a caller's thread may have.
  return std::async(std::launch::async,
                    [&] { return toolchain_->compile(job, scratch ? scratch->path() : "", limits); })
      .get();
}

}  // namespace kiln
