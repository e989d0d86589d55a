#include "compile/stored_binary.hpp"

#include "base/pack.hpp"
#include "cache/bundle_v1.hpp"

namespace kiln {
namespace {

constexpr std::string_view payload_start = "KILNBIN\2";

}  // namespace

std::string to_payload(const Binary& binary) { return std::string(payload_start) + pack_named(binary); }

Binary from_payload(std::string_view payload) {
  if (!payload.starts_with(payload_start)) return unpack<Binary>(binary_from_v1(payload), PackFormat::named);
  return unpack<Binary>(payload.substr(payload_start.size()), PackFormat::named);
}

}  // namespace kiln
