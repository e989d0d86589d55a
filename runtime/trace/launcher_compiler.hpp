#pragma once

#include "cache/cache.hpp"
#include "compile/compiler.hpp"
#include "os/process.hpp"
#include "os/toolkit.hpp"
#include "trace/host_part.hpp"

namespace kiln {

/// Runs g++, which is KILN_HOST_CXX if that is set. The results are native code, so they are cached on this machine
/// only.
class LauncherCompiler {
 public:
  LauncherCompiler(Cache& cache, const Limits& limits);

  /// The image is a shared object, whose undefined symbols are the runner's. The log is its line table, from readelf.
  [[nodiscard]] Binary compile(const HostPart& part, const std::vector<std::string>& system_headers) const;
  [[nodiscard]] std::string runner() const;

 private:
  [[nodiscard]] Binary cached(const Digest& key, const std::function<Binary()>& make) const;
  /// The folder of Kiln's headers: in the cache and precompiled if it can be, and else `scratch`.
  [[nodiscard]] std::string prepare_headers(const std::string& scratch) const;
  [[nodiscard]] std::vector<std::string> compiler_words(const std::string& headers, std::string_view more) const;
  [[nodiscard]] Finished run(std::vector<std::string> words, const std::string& folder,
                             const std::string& headers) const;

  Cache& cache_;
  const Limits& limits_;
  Toolkit toolkit_;
  std::string program_;
  Digest identity_;  ///< of the compiler, the toolkit and Kiln's headers
};

/// The first of g++'s errors, at the user's line and with no templates spelt out.
Error host_compile_failure(std::string_view log, const HostPart& part);

}  // namespace kiln
