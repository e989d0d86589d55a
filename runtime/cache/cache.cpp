#include "cache/cache.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

constexpr int64_t most_memory_bytes = 256 << 20;

std::string default_folder() {
  if (const auto folder = environment("KILN_CACHE_DIR")) return *folder;
  if (const auto folder = environment("XDG_CACHE_HOME")) return path_in(*folder, "kiln");
  if (const auto folder = environment("HOME")) return path_in(*folder, ".cache/kiln");
  return "";
}

}  // namespace

std::string_view name_of(Origin origin) {
  constexpr std::array<std::string_view, 5> names{"compiled", "memory", "disk", "remote", "bundle"};
  return names.at(static_cast<size_t>(origin));
}

CacheSettings default_cache_settings(std::optional<int64_t> max_bytes) {
  CacheSettings settings{default_folder()};
  if (const auto text = environment("KILN_CACHE_SIZE")) {
    const std::optional<int64_t> bytes = parse_size(*text);
    if (!bytes) reject({}, "KILN_CACHE_SIZE is '{}', which is not a size such as 500MiB", *text);
    settings.max_bytes = *bytes;
  }
  settings.max_bytes = max_bytes.value_or(settings.max_bytes);
  if (const auto url = environment("KILN_REMOTE_CACHE")) {
    settings.remote = {parse_redis_address(*url, "KILN_REMOTE_CACHE")};
    if (const auto text = environment("KILN_REMOTE_CACHE_SECONDS")) {
      settings.remote->expiry_seconds = parse_integer(*text).value_or(0);
      if (settings.remote->expiry_seconds < 1)
        reject({}, "KILN_REMOTE_CACHE_SECONDS is '{}', which is not a positive whole number", *text);
    }
  }
  return settings;
}

Cache::Cache(const CacheSettings& settings)
    : folder_(settings.folder),
      max_bytes_(settings.max_bytes),
      memory_(std::min(settings.max_bytes, most_memory_bytes)) {
  if (!settings.folder.empty()) disk_.emplace(settings.folder);
  if (settings.remote) remote_.emplace(*settings.remote, settings.folder);
}

std::shared_ptr<const std::string> Cache::remember(const Digest& key, std::string bytes) {
  auto kept = std::make_shared<const std::string>(std::move(bytes));
  const std::scoped_lock lock(mutex_);
  memory_.put(bytes_of(key), kept, std::ssize(*kept));
  return kept;
}

std::optional<Cache::Hit> Cache::find(const Digest& key, Reach reach) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto* found = memory_.find(bytes_of(key))) return Hit{*found, Origin::memory};
  }
  if (auto bytes = disk_ ? disk_->read(key) : std::nullopt) return Hit{remember(key, std::move(*bytes)), Origin::disk};
  if (auto bytes = remote_ && reach == Reach::shared ? remote_->read(key) : std::nullopt) {
    return Hit{keep(key, std::move(*bytes)), Origin::remote};
  }
  return std::nullopt;
}

Cache::Claim Cache::claim(const Digest& key, const Deadline& deadline) {
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] { return claimed_.insert(key).second; });
  lock.unlock();
  Claim claim{{key, [this](const Digest& held) {
                 const std::scoped_lock releasing(mutex_);
                 claimed_.erase(held);
                 released_.notify_all();
               }}};
  if (disk_) claim.on_disk = disk_->lock(key, deadline);
  return claim;
}

void Cache::store(const Digest& key, std::string bytes, Reach reach) {
  const auto kept = keep(key, std::move(bytes));
  if (remote_ && reach == Reach::shared) remote_->write(key, *kept);
}

std::shared_ptr<const std::string> Cache::keep(const Digest& key, std::string bytes) {
  auto kept = remember(key, std::move(bytes));
  const auto failure = disk_ ? attempt([&] { disk_->write(key, *kept, max_bytes_); }) : std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (failure && !std::exchange(warned_, true)) {
    warning_ = kiln::format("kernels are not being cached on disk: {}", failure->what());
  }
  return kept;
}

std::optional<std::string> Cache::take_warning() {
  if (auto warning = remote_ ? remote_->take_warning() : std::nullopt) return warning;
  const std::scoped_lock lock(mutex_);
  return std::exchange(warning_, std::nullopt);
}

}  // namespace kiln
