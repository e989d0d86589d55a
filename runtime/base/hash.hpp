#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace kiln {

using Digest = std::array<uint8_t, 32>;

Digest sha256(std::string_view bytes);

inline std::string_view bytes_of(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

std::string to_hex(std::string_view bytes);
/// Throws unless `text` is pairs of hex digits.
std::string from_hex(std::string_view text);

/// 128 bits that nobody can guess, in hex.
std::string random_id();

}  // namespace kiln
