#include "cache/remote.hpp"

#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/entry.hpp"

namespace kiln {
namespace {

constexpr int bypass_seconds = 60;
constexpr double patience_seconds = 0.9;
/// An answer that comes sooner than the quickest compile has cost nothing.
constexpr double prompt_seconds = 0.02;

std::string remote_key(const Digest& key) { return "kiln:kernel:" + to_hex(bytes_of(key)); }

}  // namespace

RemoteCache::RemoteCache(const RemoteCacheSettings& settings, const std::string& cache_folder)
    : expiry_seconds_(std::to_string(settings.expiry_seconds)), redis_(settings.address) {
  const std::string server = to_hex(bytes_of(sha256(to_string(settings.address.url.endpoint))));
  if (!cache_folder.empty()) mark_ = kiln::format("{}/kernels/bypass-{:.16}.kiln", cache_folder, server);
}

std::optional<std::string> RemoteCache::read(const Digest& key) {
  const auto value = call({"GET", remote_key(key)});
  std::optional<std::string> payload = value ? decode_entry(value->text, key) : std::nullopt;
  if (payload) call({"EXPIRE", remote_key(key), expiry_seconds_});
  return payload;
}

void RemoteCache::write(const Digest& key, std::string_view payload) {
  call({"SET", remote_key(key), entry_header(key, payload).append(payload), "EX", expiry_seconds_});
}

std::optional<std::string> RemoteCache::take_warning() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(warning_, std::nullopt);
}

bool RemoteCache::is_marked() const {
  std::error_code absent;
  const auto marked = std::filesystem::last_write_time(mark_, absent);
  return !absent && abs(std::filesystem::file_time_type::clock::now() - marked) < std::chrono::seconds(bypass_seconds);
}

std::optional<RedisValue> RemoteCache::call(const std::vector<std::string_view>& words) {
  const std::scoped_lock lock(mutex_);
  const bool writes = words[0] != "GET";
  if ((writes && !no_writes_.passed()) || !bypass_.passed() || is_marked()) return std::nullopt;
  if (window_.passed()) {
    window_ = Deadline(bypass_seconds);
    patience_ = patience_seconds;
  }
  std::optional<RedisValue> value;
  const Stopwatch watch;
  const auto failure = attempt([&] { value = redis_.call(words, Deadline(patience_)); });
  if (watch.seconds() > prompt_seconds) patience_ -= watch.seconds();
  if (!failure) return value;
  if (writes && patience_ > 0) {
    no_writes_ = Deadline(bypass_seconds);
    // A replica and a user who may only read are meant to refuse.
    if (!contains(failure->what(), "READONLY") && !contains(failure->what(), "NOPERM"))
      warning_ = kiln::format("the remote cache is only read for {} s: {}", bypass_seconds, failure->what());
    return std::nullopt;
  }

  bypass_ = Deadline(bypass_seconds);
  warning_ = kiln::format("the remote cache is bypassed for {} s: {}", bypass_seconds, failure->what());
  // A refusal is quick, and may be of this process's password alone.
  if (failure->status == Status::timeout && !mark_.empty()) attempt([&] { write_file(mark_, {}); });
  return std::nullopt;
}

}  // namespace kiln
