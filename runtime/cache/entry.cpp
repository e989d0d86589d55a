#include "cache/entry.hpp"

#include "base/error.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

constexpr std::string_view magic = "KILNENT\x01";
constexpr size_t header_bytes = magic.size() + 2 * sizeof(Digest);

}  // namespace

std::string entry_header(const Digest& key, std::string_view payload) {
  return std::string(magic).append(bytes_of(key)).append(bytes_of(sha256(payload)));
}

std::optional<std::string> decode_entry(std::string entry, const Digest& key) {
  if (entry.size() < header_bytes) return std::nullopt;
  if (!entry.starts_with(entry_header(key, std::string_view(entry).substr(header_bytes)))) return std::nullopt;
  entry.erase(0, header_bytes);
  return entry;
}

std::optional<std::string> read_entry(const std::string& path, const Digest& key) {
  try {
    return decode_entry(read_file(path), key);
  } catch (const Error&) {
    return std::nullopt;
  }
}

int64_t write_entry(const std::string& path, const Digest& key, std::string_view payload) {
  write_file(path, {entry_header(key, payload), payload});
  return static_cast<int64_t>(header_bytes + payload.size());
}

}  // namespace kiln
