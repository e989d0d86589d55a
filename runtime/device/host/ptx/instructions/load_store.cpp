// Loads and stores. An instruction's slots are its elements, and its mode is their count and the access's flags.
#include <cstring>

#include "device/host/host_memory.hpp"
#include "device/host/ptx/instructions/atomic.hpp"
#include "device/host/ptx/transfers.hpp"

namespace kiln::ptx {
namespace {

using Purpose = Statement::Purpose;

constexpr uint32_t flags_shift = 8;

constexpr bool may_poll(uint32_t flags) { return (flags & (Access::is_strong | Access::is_volatile)) != 0; }

template <class T, bool Writes>
KILN_INLINED inline void move_element(Word<T>& word, void* element) {
  T value = Writes ? from_word<T>(word) : T{};
  Writes ? std::memcpy(element, &value, sizeof value) : std::memcpy(&value, element, sizeof value);
  if (!Writes) word = to_word(value);
}

/// Checks and tells the detectors of each lane's access in turn.
template <class T, bool Writes>
void access_by_lane(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const uint32_t count = instruction.mode % (1 << flags_shift);
  const auto flags = static_cast<uint8_t>(instruction.mode >> flags_shift);
  const uint32_t bytes = count * sizeof(T);
  for (const uint32_t lane : each(lanes)) {
    const Place place = warp.place(lane, warp.address(instruction.address, lane), bytes, bytes, Writes);
    const bool is_watched = warp.grid.watches(place.area);
    std::array<std::byte, 4 * sizeof(T)> staged;
    std::byte* const data = is_watched ? staged.data() : place.data;
    if (is_watched && !Writes) warp.read(warp.access(lane, flags), place, data, bytes);
    for (size_t i = 0; i < count; ++i) {
      move_element<T, Writes>(warp.row<T>(instruction.slots[i])[lane], data + i * sizeof(T));
    }
    if (is_watched && Writes) warp.write(warp.access(lane, flags), place, data, bytes);
    if (!Writes && may_poll(flags) && lane == first_lane(lanes)) {
      warp.poll(place, warp.row<T>(instruction.slots[0])[lane]);
    }
  }
}

template <class T, bool Writes>
[[gnu::noinline]] void access_together(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const uint32_t count = instruction.mode % (1 << flags_shift);
  Row<Address> pointers;
  if (!warp.resolve(instruction.address, lanes, count * sizeof(T), Writes, pointers)) {
    return access_by_lane<T, Writes>(warp, instruction, lanes);
  }
  for (size_t i = 0; i < count; ++i) {
    Word<T>* const words = warp.row<T>(instruction.slots[i]).data();
    for_lanes(lanes, [&](uint32_t lane) KILN_INLINED {
      move_element<T, Writes>(words[lane], host_pointer(pointers[lane] + i * sizeof(T)));
    });
  }
}

template <class T, bool Writes>
void run_access(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const LaneCount count = lane_count_of(lanes);
  if (count == LaneCount::few && instruction.mode == 1 && !warp.grid.is_watched()) {
    for (const uint32_t lane : each(lanes)) {
      const Place place = warp.place(lane, warp.address(instruction.address, lane), sizeof(T), sizeof(T), Writes);
      move_element<T, Writes>(warp.row<T>(instruction.slots[0])[lane], place.data);
    }
  } else if (count == LaneCount::few || (!Writes && may_poll(instruction.mode >> flags_shift))) {
    access_by_lane<T, Writes>(warp, instruction, lanes);
  } else {
    access_together<T, Writes>(warp, instruction, lanes);
  }
  warp.go_on(instruction, lanes, count);
}

/// Tells the race detector of an earlier load, now that its value is used. Its mode is the load's bytes.
void run_use(Warp& warp, const Instruction& instruction, Lanes lanes) {
  for (const uint32_t lane : each(warp.grid.races ? lanes : 0)) {
    const Place place = warp.place(lane, warp.address(instruction.address, lane), instruction.mode, 1, false);
    if (place.area != nullptr) warp.grid.races->access(warp, warp.access(lane), place, instruction.mode, nullptr);
  }
}

uint8_t take_flags(Decoder& d, bool writes) {
  const Purpose purpose = d.statement().purpose;
  const bool is_volatile = d.take_one("volatile cv").has_value();
  const bool is_strong = take_ordering(d) || purpose == Purpose::flag || (writes && is_volatile);
  return (is_strong ? Access::is_strong : 0) | (is_volatile ? Access::is_volatile : 0) |
         (purpose == Purpose::maybe_used ? Access::is_deferred : 0);
}

template <bool Writes>
void decode_access(Decoder& d) {
  const Reference reference = d.reference(d.operand(Writes ? 0 : 1), d.take_window());
  const uint8_t flags = take_flags(d, Writes);
  const uint32_t count = 1 << d.take_one("v1 v2 v4").value_or(0);
  d.ignore("weak mmio nc ca cg cs lu wb wt");
  d.ignore_cache_hints();
  const Type type = d.type();
  if (d.statement().purpose == Purpose::use) {
    d.emit(run_use, {}, count * type.bytes()).address = reference;
    return;
  }
  const std::vector<Slot> elements = Writes ? d.sources(d.operand(1), type.bytes(), type.is_float())
                                            : d.destinations(d.operand(0), type.bytes(), type.is_signed());
  if (elements.size() != count || type.bytes() == 0) d.refuse();
  const bool extends = type.is_signed() && !Writes;
  Handler run = type.bytes() == 8 ? run_access<uint64_t, Writes> : run_access<uint32_t, Writes>;
  if (type.bytes() == 2) run = extends ? run_access<int16_t, false> : run_access<uint16_t, Writes>;
  if (type.bytes() == 1) run = extends ? run_access<int8_t, false> : run_access<uint8_t, Writes>;
  Slots slots{};
  std::ranges::copy(elements, slots.begin());
  d.emit(run, slots, count | uint32_t{flags} << flags_shift).address = reference;
}

/// A store to another block's shared memory, which an mbarrier there counts.
void decode_async_store(Decoder& d) {
  d.ignore("weak v2 v4 mbarrier::complete_tx::bytes");
  const Address window = d.take_window();
  const uint32_t size = d.type().bytes();
  const Reference to = d.reference(d.operand(0), window);
  const Reference barrier = d.reference(d.operand(2), window);
  d.emit([=, values = d.sources(d.operand(1), size)](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      const uint64_t bytes = size * values.size();
      const Place place = warp.place(lane, warp.address(to, lane), bytes, bytes, true);
      std::vector<Transfer> transfers;
      for (size_t i = 0; i < values.size(); ++i) {
        transfers.push_back({place + i * size, {}, size, warp.word(values[i], size, lane)});
      }
      start_counted(warp, lane, std::move(transfers), warp.address(barrier, lane));
    }
  });
}

}  // namespace

void add_memory_instructions(InstructionTable& table) {
  table["ld"] = table["ldu"] = decode_access<false>;
  table["st"] = [](Decoder& d) { d.take("async") ? decode_async_store(d) : decode_access<true>(d); };
  table["prefetch"] = table["prefetchu"] = table["applypriority"] =
      table["discard"] = [](Decoder& d) { d.ignore_all(); };
  table["createpolicy"] = [](Decoder& d) {
    d.ignore_all();
    d.move(d.operand(0), number(0), 8);
  };
}

}  // namespace kiln::ptx
