#include "base/hash.hpp"

// The EVP interface that replaces these functions costs 1.4 ms on first use, as much as ten cache hits.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <boost/algorithm/hex.hpp>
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
  std::string text;
  boost::algorithm::hex_lower(bytes, std::back_inserter(text));
  return text;
}

std::string from_hex(std::string_view text) {
  std::string bytes;
  boost::algorithm::unhex(text, std::back_inserter(bytes));
  return bytes;
}

std::string random_id() {
  std::random_device random;
  const std::array words{random(), random(), random(), random()};
  return to_hex({reinterpret_cast<const char*>(words.data()), sizeof words});
}

}  // namespace kiln
