#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/hash.hpp"

namespace kiln {

/// Where a kernel's binary came from.
enum class Origin { compiled, memory, disk };

std::string_view name_of(Origin origin);

/// KILN_CACHE_DIR, else `kiln` in the XDG cache folder. Empty if the user has neither.
std::string default_cache_folder();

/// Bytes by key, in memory and on disk. Thread-safe. Trouble with the disk is never an error: it gives one warning.
class Cache {
 public:
  struct Hit {
    std::shared_ptr<const std::string> bytes;
    Origin origin;
  };

  /// With an empty folder, only memory is used.
  explicit Cache(std::string folder) : folder_(std::move(folder)) {}

  std::optional<Hit> find(const Digest& key);
  void store(const Digest& key, std::string bytes);

  /// The warning about the disk, the first time that it is asked for.
  std::optional<std::string> take_warning();

  [[nodiscard]] std::string path_of(const Digest& key) const;

 private:
  std::shared_ptr<const std::string> remember(const Digest& key, std::string bytes);

  std::string folder_;
  std::mutex mutex_;
  std::map<Digest, std::shared_ptr<const std::string>> memory_;
  std::optional<std::string> warning_;
  bool warned_ = false;
};

}  // namespace kiln
