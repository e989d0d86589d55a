// A cache entry is one file:
//
//   bytes 0-7     "KILNENT" and the format version, 1
//   bytes 8-39    the key, so that a file under the wrong name is not believed
//   bytes 40-71   the SHA-256 of the payload
//   the rest      the payload
//
// The driver's module loader takes no length and trusts its input, so nothing unverified may reach it.
#pragma once

#include <optional>
#include <string>

#include "base/hash.hpp"

namespace kiln {

std::string entry_header(const Digest& key, std::string_view payload);

/// The payload; nothing if the entry is missing, damaged, of another version or for another key.
std::optional<std::string> decode_entry(std::string entry, const Digest& key);
std::optional<std::string> read_entry(const std::string& path, const Digest& key);

/// Gives the file's size.
int64_t write_entry(const std::string& path, const Digest& key, std::string_view payload);

}  // namespace kiln
