#include "compile/local_compiler.hpp"

#include <future>

namespace kiln {

CompileOutcome LocalCompiler::compile(const CompileJob& job, const Limits& limits) {
  {
    const std::scoped_lock lock(mutex_);
    if (!nvrtc_) nvrtc_.emplace(find_toolkit());
  }
  // NVRTC needs far more stack than a caller's thread may have.
  return std::async(std::launch::async, [&] { return nvrtc_->compile(job, limits); }).get();
}

}  // namespace kiln
