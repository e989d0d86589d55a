#pragma once

#include "cache/cache.hpp"
#include "os/process.hpp"
#include "os/toolkit.hpp"
#include "trace/host_part.hpp"

namespace kiln {

struct LauncherBinary {
  std::string library;     ///< a shared object, whose undefined symbols are the runner's
  std::string line_table;  ///< as readelf prints it

  KILN_FIELDS(library, line_table)
};

/// Runs g++, which is KILN_HOST_CXX if that is set. The results are native code, so they are cached on this machine
/// only.
class LauncherCompiler {
 public:
  LauncherCompiler(Cache& cache, const Limits& limits);

  [[nodiscard]] LauncherBinary compile(const HostPart& part, const std::vector<std::string>& system_headers) const;
  [[nodiscard]] std::string runner() const;

 private:
  [[nodiscard]] std::string cached(const Digest& key, const std::function<std::string()>& make) const;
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
