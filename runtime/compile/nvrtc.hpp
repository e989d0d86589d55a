#pragma once

#include "compile/translation.hpp"
#include "os/files.hpp"
#include "os/toolkit.hpp"
#include "source/device_source.hpp"

namespace kiln {

/// NVRTC in this process. A compile cannot be interrupted, so it is CompilerPool that enforces time and memory limits.
class Nvrtc {
 public:
  /// If it `precompiles`, it keeps slow headers between compiles, and only one thread at a time may use it.
  Nvrtc(const Toolkit& toolkit, bool precompiles);
  Nvrtc(const Nvrtc&) = delete;
  Nvrtc& operator=(const Nvrtc&) = delete;
  ~Nvrtc();

  /// Headers are precompiled only if there is a `folder` to do that in.
  Translation translate(const TranslationOrder& order, const std::string& folder);

 private:
  struct Api;

  /// A precompiled header is valid only in the process that made it, so it is kept in memory.
  struct Precompiled {
    std::string key;
    Descriptor file;
  };

  [[nodiscard]] std::vector<std::string> options_for(const TranslationOrder& order, bool has_host_code) const;
  Translation translate_once(const TranslationOrder& order, const DeviceSource& source, const std::string& folder);
  std::string precompiled_option(const std::string& key, const std::string& folder);
  void keep_precompiled(const std::string& key, const std::string& folder);

  std::unique_ptr<const Api> api_;
  std::vector<std::string> include_folders_;
  int version_ = 0;  ///< 1300 for 13.0
  bool precompiles_;
  std::vector<Precompiled> precompiled_;  ///< the latest used is last
};

}  // namespace kiln
