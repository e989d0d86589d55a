// Notes the reads of memory that nothing has written, and replaces what they give, so that their effect can be seen.
#pragma once

#include <map>
#include <span>

#include "device/access_checks.hpp"
#include "device/host/ptx/races.hpp"

namespace kiln::ptx {

/// Shared memory has a flag for each byte. A temp is also written by other steps, so it is known by its poison.
struct UnsetBytes {
  std::vector<bool> is_unset;
  const UnsetReadCheck::Temp* temp = nullptr;
};

class UnsetReads {
 public:
  explicit UnsetReads(UnsetReadCheck& check) : check_(check) {}

  void read(const Warp& warp, const Access& access, const Place& from, std::span<std::byte> value);
  static void mark(const Place& place, uint64_t bytes, bool is_unset);

 private:
  size_t line_of(const Warp& warp, const Access& access, const Place& place);

  UnsetReadCheck& check_;
  std::map<uint32_t, size_t> lines_;  ///< for an instruction, its place among the check's reads
};

}  // namespace kiln::ptx
