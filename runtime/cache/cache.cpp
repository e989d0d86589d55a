#include "cache/cache.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "cache/entry.hpp"

namespace kiln {

std::string_view name_of(Origin origin) {
  constexpr std::array<std::string_view, 3> names{"compiled", "memory", "disk"};
  return names.at(static_cast<size_t>(origin));
}

std::string default_cache_folder() {
  if (const auto folder = environment("KILN_CACHE_DIR")) return *folder;
  if (const auto folder = environment("XDG_CACHE_HOME")) return path_in(*folder, "kiln");
  if (const auto folder = environment("HOME")) return path_in(*folder, ".cache/kiln");
  return "";
}

std::string Cache::path_of(const Digest& key) const {
  const std::string name = to_hex(bytes_of(key));
  return kiln::format("{}/kernels/{}/{}.kiln", folder_, name.substr(0, 2), name);
}

std::shared_ptr<const std::string> Cache::remember(const Digest& key, std::string bytes) {
  const std::scoped_lock lock(mutex_);
  return memory_[key] = std::make_shared<const std::string>(std::move(bytes));
}

std::optional<Cache::Hit> Cache::find(const Digest& key) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = memory_.find(key); found != memory_.end()) return Hit{found->second, Origin::memory};
  }
  std::optional<std::string> bytes = folder_.empty() ? std::nullopt : read_entry(path_of(key), key);
  if (!bytes) return std::nullopt;
  return Hit{remember(key, std::move(*bytes)), Origin::disk};
}

void Cache::store(const Digest& key, std::string bytes) {
  const auto kept = remember(key, std::move(bytes));
  if (folder_.empty()) return;
  try {
    write_entry(path_of(key), key, *kept);
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(warned_, true))
      warning_ = kiln::format("kernels are not being cached on disk: {}", error.what());
  }
}

std::optional<std::string> Cache::take_warning() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(warning_, std::nullopt);
}

}  // namespace kiln
