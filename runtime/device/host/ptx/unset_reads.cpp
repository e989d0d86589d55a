#include "device/host/ptx/unset_reads.hpp"

#include <algorithm>

#include "device/host/ptx/machine.hpp"

namespace kiln::ptx {
namespace {

bool is_unset(const Place& place) {
  const auto& [flags, temp] = place.area->unset;
  if (temp == nullptr) return !flags.empty() && flags[place.offset()];
  const std::span element(place.data - place.offset() % temp->element_bytes, temp->element_bytes);
  return std::ranges::count(element, std::byte{temp->poison}) == temp->element_bytes;
}

}  // namespace

void UnsetReads::read(const Warp& warp, const Access& access, const Place& from, std::span<std::byte> value) {
  for (size_t at = 0; at < value.size(); ++at) {
    if (is_unset(from + at) && line_of(warp, access, from + at) != check_.kept) value[at] = {};
  }
}

void UnsetReads::mark(const Place& place, uint64_t bytes, bool is_unset) {
  std::vector<bool>& flags = place.area->unset.is_unset;
  if (!flags.empty()) std::fill_n(flags.begin() + static_cast<int64_t>(place.offset()), bytes, is_unset);
}

size_t UnsetReads::line_of(const Warp& warp, const Access& access, const Place& place) {
  if (const auto known = lines_.find(access.pc); known != lines_.end()) return known->second;
  const Location where = warp.grid.code.locate(access.pc);
  const auto is_here = [&](const auto& read) { return read.where.file == where.file && read.where.line == where.line; };
  const size_t line = std::ranges::find_if(check_.reads, is_here) - check_.reads.begin();
  if (line == check_.reads.size()) {
    check_.reads.push_back({where, kiln::format("{} reads byte {} of {} before anything has written it",
                                                warp.grid.name_of(warp.block.position, warp.thread(access.lane)),
                                                place.offset(), place.area->name)});
  }
  return lines_[access.pc] = line;
}

}  // namespace kiln::ptx
