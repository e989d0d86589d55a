// The tier behind the disk. Each value is a cache entry, under `kiln:kernel:` and its key in hex.
#pragma once

#include <mutex>

#include "base/hash.hpp"
#include "cache/redis.hpp"

namespace kiln {

struct RemoteCacheSettings {
  RedisAddress address;
  int64_t expiry_seconds = 14 * 24 * 3600;  ///< since an entry was last read
};

/// Thread-safe. It never fails: a server that is absent, slow or refusing is bypassed for a minute. One that
/// refuses only writes is still read.
class RemoteCache {
 public:
  /// A mark in `cache_folder` lets other processes bypass the server too.
  RemoteCache(const RemoteCacheSettings& settings, const std::string& cache_folder);

  std::optional<std::string> read(const Digest& key);
  void write(const Digest& key, std::string_view payload);

  /// Why it has begun to bypass the server or to write nothing, once for each time.
  std::optional<std::string> take_warning();

 private:
  std::optional<RedisValue> call(const std::vector<std::string_view>& words);
  [[nodiscard]] bool is_marked() const;

  std::string expiry_seconds_;
  std::string mark_;
  std::mutex mutex_;
  Redis redis_;
  Deadline no_writes_{0};
  Deadline bypass_{0};
  Deadline window_{0};
  double patience_ = 0;  ///< seconds that slow answers may yet take in this window
  std::optional<std::string> warning_;
};

}  // namespace kiln
