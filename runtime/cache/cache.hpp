#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>

#include "base/lru.hpp"
#include "cache/folder.hpp"
#include "cache/remote.hpp"

namespace kiln {

/// Where a kernel's binary came from.
enum class Origin { compiled, memory, disk, remote, bundle };

std::string_view name_of(Origin origin);

struct CacheSettings {
  std::string folder;                     ///< if empty, only memory is used
  int64_t max_bytes = int64_t{10} << 30;  ///< on disk; memory holds this much too, up to 256 MiB
  std::optional<RemoteCacheSettings> remote;
};

/// From KILN_CACHE_DIR, else the XDG cache folder; and from KILN_REMOTE_CACHE and, unless a size is given,
/// KILN_CACHE_SIZE.
CacheSettings default_cache_settings(std::optional<int64_t> max_bytes = {});

/// Whether an entry may go to, and come from, other machines.
enum class Reach { local, shared };

/// Bytes by key, in memory, on disk and on a server. Thread-safe. Trouble with either of those is only a warning.
class Cache {
 public:
  struct Hit {
    std::shared_ptr<const std::string> bytes;
    Origin origin;
  };

  /// The sole right to make a key's entry, among threads and among processes.
  struct Claim {
    Handle<Digest> in_process;
    Descriptor on_disk;
  };

  explicit Cache(const CacheSettings& settings);

  std::optional<Hit> find(const Digest& key, Reach reach = Reach::local);
  /// Waits for any other holder, but for another process only until the deadline. Look again once it is granted.
  Claim claim(const Digest& key, const Deadline& deadline);
  void store(const Digest& key, std::string bytes, Reach reach = Reach::local);

  /// Empty if only memory is used.
  [[nodiscard]] const std::string& folder() const { return folder_; }

  /// A warning about the disk or the server, the first time that it is asked for.
  std::optional<std::string> take_warning();

 private:
  std::shared_ptr<const std::string> remember(const Digest& key, std::string bytes);
  std::shared_ptr<const std::string> keep(const Digest& key, std::string bytes);

  std::string folder_;
  std::optional<CacheFolder> disk_;
  std::optional<RemoteCache> remote_;
  int64_t max_bytes_;
  std::mutex mutex_;
  Lru<std::shared_ptr<const std::string>> memory_;
  std::set<Digest> claimed_;
  std::condition_variable released_;
  std::optional<std::string> warning_;
  bool warned_ = false;
};

}  // namespace kiln
