#pragma once

#include <atomic>

#include "execute/bound_program.hpp"
#include "select/tuning_record.hpp"

namespace kiln {

struct SessionOptions {
  std::string device;
  CacheSettings cache;
  std::string worker;  ///< empty to compile in this process
  std::function<void(const std::string&)> warn;
};

/// What everything that one program loads has in common. Thread-safe.
class Session final : private Compiler {
 public:
  explicit Session(SessionOptions options);

  /// Builds and loads, and passes on any warning about the cache.
  LoadedKernels load(std::span<const KernelSource> sources, const BuildOptions& options);

  [[nodiscard]] Builder& builder() { return builder_; }
  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] TuningStore tuning() const { return TuningStore(options_.cache.folder); }
  [[nodiscard]] int64_t compiles() const { return compiles_; }
  void warn(const std::string& message) const { options_.warn(message); }

  static Stream stream_of(void* stream) { return {.handle = stream != nullptr ? stream : default_stream()}; }

  /// Background builds take turns at this, so that they leave the program some cores.
  std::mutex background;

 private:
  CompileOutcome compile(const CompileJob& job, const Limits& limits) override;

  SessionOptions options_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Compiler> compiler_;
  Cache cache_;
  Builder builder_;
  std::atomic<int64_t> compiles_ = 0;
};

}  // namespace kiln
