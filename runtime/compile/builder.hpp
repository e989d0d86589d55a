#pragma once

#include <span>

#include "base/lru.hpp"
#include "cache/bundle.hpp"
#include "cache/cache.hpp"
#include "compile/diagnostics.hpp"
#include "compile/keys.hpp"

namespace kiln {

namespace ptx {
struct Code;
}

struct BuiltKernel {
  std::string label;
  Binary binary;           ///< for the host, with its PTX and that with line numbers
  std::string host_image;  ///< native code for the host, from a bundle of Kiln 0.3
  SourceMap map;
  Origin origin = Origin::compiled;
  double compile_ms = 0;
  std::vector<Diagnostic> warnings;
  std::string note;                          ///< on why nvcc built it
  std::shared_ptr<const ptx::Code> decoded;  ///< for the host, unless each load has to decode it
};

struct BuildOptions {
  Target target;
  Limits limits;
  bool keep_ptx = false;
  const BundleTarget* bundle = nullptr;  ///< if set, the only place that kernels come from
  bool may_compile = true;               ///< if not, a kernel that is not cached is `unsupported`
  bool line_info = false;                ///< for compute-sanitizer
  std::string compiler;                  ///< if set, in place of what each kernel step says
};

/// What a bundle keeps of a kernel.
BundledKernel to_bundled(const BuiltKernel& kernel);

/// Takes kernel sources to binaries, from the cache where it can. Thread-safe.
class Builder {
 public:
  Builder(Compiler& compiler, Cache& cache) : compiler_(compiler), cache_(cache) {}

  /// Builds in parallel, and each distinct job once. Of several failures it gives the earliest.
  std::vector<BuiltKernel> build(std::span<const KernelSource> sources, const BuildOptions& options);

  [[nodiscard]] Cache& cache() const { return cache_; }

  using Decode = std::shared_ptr<const ptx::Code> (*)(const BuiltKernel&);
  /// Sets `kernel.decoded`, to what `decode` gave for a recent kernel if that was the same.
  void decode_once(BuiltKernel& kernel, Decode decode);

 private:
  /// Counted as PTX text. The decoded code is larger.
  static constexpr int64_t most_decoded_bytes = 8 << 20;

  std::mutex mutex_;
  Lru<std::shared_ptr<const ptx::Code>> decoded_{most_decoded_bytes};
  KeyMaker keys_;
  Compiler& compiler_;
  Cache& cache_;
};

}  // namespace kiln
