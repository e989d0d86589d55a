// What the instructions that order or update memory share.
#pragma once

#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {

/// Takes a statement's semantics and scope, and emits a fence if it releases. Gives whether it has any semantics.
bool take_ordering(Decoder& d);

/// An atomic operation on one element.
struct Update {
  uint32_t bytes = 0;
  std::function<uint64_t(uint64_t old, uint64_t b, uint64_t c)> combine;

  /// Gives the old value. Unless that `is_used`, the thread learns nothing from whoever wrote it.
  uint64_t apply(Warp& warp, const Access& access, const Place& place, uint64_t b, uint64_t c = 0,
                 bool is_used = false) const;
};

/// The operations, such as add, in the order that `make_update` takes.
inline constexpr std::string_view update_names = "add min max and or xor inc dec exch cas";
Update make_update(size_t operation, const Type& type);

}  // namespace kiln::ptx
