#include "cache/folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "cache/entry.hpp"
#include "os/file_lock.hpp"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".kiln";
constexpr int64_t ledger_byte = 0;
constexpr double ledger_patience_seconds = 10;

int64_t byte_of(const Digest& key) {
  uint64_t bits = 0;
  std::memcpy(&bits, key.data(), sizeof bits);
  return static_cast<int64_t>(bits >> 2) + 1;
}

bool is_hex(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == std::string_view::npos; }

/// Nothing unless this is a regular file with the name and the place that Kiln gives an entry, or the draft of one.
std::optional<StoredEntry> recognise(const std::string& folder, const std::string& name) {
  StoredEntry entry{.path = path_in(folder, name)};
  const std::string_view digits = std::string_view(name).substr(0, 2 * entry.key.size());
  std::string_view rest = std::string_view(name).substr(digits.size());
  if (!is_hex(digits) || !rest.starts_with(extension) || digits.substr(0, 2) != base_name(folder)) return std::nullopt;
  rest.remove_prefix(extension.size());
  entry.is_draft = rest.size() == 21 && rest.starts_with('.') && is_hex(rest.substr(1, 16)) && rest.ends_with(".tmp");
  if (!rest.empty() && !entry.is_draft) return std::nullopt;
  std::ranges::copy(from_hex(digits), entry.key.begin());

  std::error_code error;
  if (!fs::is_regular_file(fs::symlink_status(entry.path, error))) return std::nullopt;
  entry.used = fs::last_write_time(entry.path, error);
  entry.bytes = static_cast<int64_t>(fs::file_size(entry.path, error));
  return error ? std::nullopt : std::optional(entry);
}

/// The kernel's own idea of now moves in steps of milliseconds, too coarse to put uses in order.
void mark_used(const std::string& path) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const std::array times{now, now};
  // Only a file's owner may choose the time.
  if (utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0) return;
  utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
}

void record_total(const Descriptor& ledger, int64_t total) {
  // If this fails the total is low until the next count, which costs only some disk.
  if (ledger) std::ignore = pwrite(ledger.get(), &total, sizeof total, 0);
}

}  // namespace

std::string CacheFolder::path_of(const Digest& key) const {
  const std::string name = to_hex(bytes_of(key));
  return kiln::format("{}/{}/{}{}", folder_, name.substr(0, 2), name, extension);
}

std::optional<std::string> CacheFolder::read(const Digest& key) const {
  const std::string path = path_of(key);
  std::optional<std::string> payload = read_entry(path, key);
  if (payload) mark_used(path);
  return payload;
}

void CacheFolder::write(const Digest& key, std::string_view payload, int64_t max_bytes) const {
  const int64_t bytes = write_entry(path_of(key), key, payload);
  mark_used(path_of(key));

  const Descriptor ledger = lock_byte(ledger_path(), ledger_byte, Deadline(ledger_patience_seconds));
  int64_t total = 0;
  const bool known = ledger && pread(ledger.get(), &total, sizeof total, 0) == sizeof total && total >= 0;
  if (known && total <= max_bytes - bytes) return record_total(ledger, total + bytes);
  // With room to spare, so that a full cache is not counted again at every store.
  std::ignore = prune(max_bytes - max_bytes / 10, ledger);
}

Descriptor CacheFolder::lock(const Digest& key, const Deadline& deadline) const {
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  return lock_byte(ledger_path(), byte_of(key), deadline);
}

std::vector<StoredEntry> CacheFolder::entries() const {
  std::vector<StoredEntry> found;
  for (const std::string& prefix : list_folder(folder_)) {
    const std::string folder = path_in(folder_, prefix);
    std::error_code ignored;
    if (prefix.size() != 2 || !is_hex(prefix) || fs::is_symlink(folder, ignored)) continue;
    for (const std::string& name : list_folder(folder)) {
      if (auto entry = recognise(folder, name)) found.push_back(std::move(*entry));
    }
  }
  std::ranges::sort(found, std::greater{}, &StoredEntry::used);
  return found;
}

Removal CacheFolder::prune(int64_t max_bytes) const {
  // A folder that Kiln has never written to gets no ledger.
  if (!file_exists(ledger_path())) return prune(max_bytes, {});
  return prune(max_bytes, lock_byte(ledger_path(), ledger_byte, Deadline(ledger_patience_seconds)));
}

Removal CacheFolder::prune(int64_t max_bytes, const Descriptor& ledger) const {
  Removal removal;
  int64_t kept = 0;
  bool is_full = false;
  for (const StoredEntry& entry : entries()) {
    is_full = is_full || (!entry.is_draft && entry.bytes > max_bytes - kept) || max_bytes == 0;
    // A writer holds its key's lock, so a draft whose lock is free has been abandoned.
    const bool goes = entry.is_draft ? static_cast<bool>(lock(entry.key, Deadline(0))) : is_full;
    if (!goes) {
      kept += entry.is_draft ? 0 : entry.bytes;
    } else if (unlink(entry.path.c_str()) == 0) {
      removal = {removal.entries + (entry.is_draft ? 0 : 1), removal.bytes + entry.bytes};
    } else if (errno != ENOENT) {
      fail(Status::environment_error, {}, "cannot remove '{}': {}", entry.path, system_message());
    }
  }
  record_total(ledger, kept);
  return removal;
}

}  // namespace kiln
