#include "base/hash.hpp"

// The EVP interface that replaces these functions costs 1.4 ms on first use, as much as ten cache hits.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <random>

namespace kiln {

Digest sha256(std::string_view bytes) {
  SHA256_CTX state;
  Digest digest{};
  SHA256_Init(&state);
  SHA256_Update(&state, bytes.data(), bytes.size());
  SHA256_Final(digest.data(), &state);
  return digest;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) {
    text += digits[static_cast<uint8_t>(byte) >> 4];
    text += digits[byte & 15];
  }
  return text;
}

std::string random_id() {
  std::random_device random;
  const std::array words{random(), random(), random(), random()};
  return to_hex({reinterpret_cast<const char*>(words.data()), sizeof words});
}

}  // namespace kiln
