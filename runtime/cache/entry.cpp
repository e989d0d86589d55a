#include "cache/entry.hpp"

#include "base/error.hpp"
#include "base/files.hpp"

namespace kiln {
namespace {

constexpr std::string_view magic = "KILNENT\x01";
constexpr int64_t header_bytes = magic.size() + 2 * sizeof(Digest);

}  // namespace

std::optional<std::string> read_entry(const std::string& path, const Digest& key) {
  try {
    const InputFile file(path);
    const std::string header = file.read(0, header_bytes);
    if (!header.starts_with(std::string(magic).append(bytes_of(key)))) return std::nullopt;
    std::string payload = file.read(header_bytes, file.size() - header_bytes);
    if (!header.ends_with(bytes_of(sha256(payload)))) return std::nullopt;
    return payload;
  } catch (const Error&) {
    return std::nullopt;
  }
}

int64_t write_entry(const std::string& path, const Digest& key, std::string_view payload) {
  write_file(path, {magic, bytes_of(key), bytes_of(sha256(payload)), payload});
  return header_bytes + std::ssize(payload);
}

}  // namespace kiln
