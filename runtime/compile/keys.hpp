#pragma once

#include <mutex>

#include "base/hash.hpp"
#include "compile/compiler.hpp"
#include "os/toolkit.hpp"

namespace kiln {

/// Makes cache keys: a job, the exact build of its compiler, and the text of every system header that it may read.
/// The toolkit is taken not to change while a process runs. Thread-safe.
class KeyMaker {
 public:
  Digest key_of(const CompileJob& job);
  bool has_nvcc();

 private:
  const Toolkit& toolkit();
  const std::string& compiler_identity(bool is_nvcc);
  const Digest& header_tree_digest(const std::vector<std::string>& names, bool is_nvcc);

  std::optional<Toolkit> toolkit_;  ///< found on first use: kernels from a bundle need none
  std::mutex mutex_;
  std::map<bool, std::string> identities_;
  std::map<std::pair<std::vector<std::string>, bool>, Digest> header_trees_;
};

}  // namespace kiln
