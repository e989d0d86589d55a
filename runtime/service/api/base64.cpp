#include "service/api/base64.hpp"

#include <openssl/evp.h>

#include <algorithm>

namespace kiln {
namespace {

/// OpenSSL counts in int. This is whole groups both ways.
constexpr size_t base64_piece = 12 << 20;

using Coder = int(unsigned char*, const unsigned char*, int);

std::optional<std::string> recode(std::string_view from, Coder& coder) {
  std::string to;
  for (; !from.empty(); from.remove_prefix(std::min(from.size(), base64_piece))) {
    const size_t done = to.size();
    const size_t length = std::min(from.size(), base64_piece);
    to.resize(done + length / 3 * 4 + 8);
    const int made = coder(reinterpret_cast<unsigned char*>(&to[done]),
                           reinterpret_cast<const unsigned char*>(from.data()), static_cast<int>(length));
    if (made < 0) return std::nullopt;
    to.resize(done + made);
  }
  return to;
}

}  // namespace

std::string to_base64(std::string_view bytes) { return recode(bytes, EVP_EncodeBlock).value_or(""); }

std::optional<std::string> from_base64(std::string text) {
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const size_t padding = text.size() - std::min(text.find('='), text.size());
  if (text.size() % 4 != 0 || padding > 2 || (padding > 0 && !text.ends_with('='))) return std::nullopt;
  std::optional<std::string> bytes = recode(text, EVP_DecodeBlock);
  if (!bytes || bytes->size() != text.size() / 4 * 3) return std::nullopt;
  bytes->resize(bytes->size() - padding);
  return bytes;
}

}  // namespace kiln
