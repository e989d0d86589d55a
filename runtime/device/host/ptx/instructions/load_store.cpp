// Loads and stores. An instruction's slots are its elements, and its mode is their count and the access's flags.
#include <cstring>
#include <set>

#include "device/host/host_memory.hpp"
#include "device/host/ptx/instructions/atomic.hpp"

namespace kiln::ptx {
namespace {

constexpr uint32_t flags_shift = 8;
/// How many statements after a load are searched for what it is for.
constexpr size_t purpose_reach = 48;

bool needs_watching(const Warp& warp, const Reference& reference, Lanes lanes, const Area* area) {
  if (!warp.grid.is_watched()) return false;
  if (area == nullptr) return window_of(warp.address(reference, first_lane(lanes))) != local_window;
  return !area->shadow.is_ignored;
}

template <class T, bool Writes>
void run_access(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const uint32_t count = instruction.mode % (1 << flags_shift);
  const auto flags = static_cast<uint8_t>(instruction.mode >> flags_shift);
  const uint32_t bytes = count * sizeof(T);
  const auto row = [&](size_t i) { return warp.row<T>(instruction.slots[i]).data(); };
  Row<Address> pointers;
  Area* const area = warp.resolve(instruction.address, lanes, bytes, Writes, pointers);
  const auto place_of = [&](uint32_t lane) {
    if (area != nullptr) return Place{area, host_pointer<std::byte>(pointers[lane])};
    return warp.place(lane, warp.address(instruction.address, lane), bytes, bytes, Writes);
  };

  if (needs_watching(warp, instruction.address, lanes, area)) {
    for (const uint32_t lane : each(lanes)) {
      std::array<T, 4> values{};
      for (size_t i = 0; i < count && Writes; ++i) values[i] = from_word<T>(row(i)[lane]);
      Writes ? warp.write(warp.access(lane, flags), place_of(lane), values.data(), bytes)
             : warp.read(warp.access(lane, flags), place_of(lane), values.data(), bytes);
      for (size_t i = 0; i < count && !Writes; ++i) row(i)[lane] = to_word(values[i]);
    }
  } else {
    for (size_t i = 0; i < count; ++i) {
      Word<T>* const words = row(i);
      for_lanes(lanes, [&](uint32_t lane) KILN_INLINED {
        void* const element = host_pointer(pointers[lane] + i * sizeof(T));
        T value = Writes ? from_word<T>(words[lane]) : T{};
        Writes ? std::memcpy(element, &value, sizeof value) : std::memcpy(&value, element, sizeof value);
        if (!Writes) words[lane] = to_word(value);
      });
    }
  }
  if (!Writes && flags != 0)
    warp.poll({area, host_pointer<std::byte>(pointers[first_lane(lanes)])}, row(0)[first_lane(lanes)]);
}

/// Whether the load's value soon reaches an instruction with this opcode.
bool feeds(const Decoder& d, std::string_view opcode, std::string_view modifier = {}) {
  std::set<uint32_t> derived;
  const auto add = [&](uint32_t index) { derived.insert(index); };
  for_registers(d.operand(0), add);
  for (const Statement& later : d.following(purpose_reach)) {
    bool reads = false;
    for (size_t i = 1; i < later.operands.size(); ++i) {
      for_registers(later.operands[i], [&](uint32_t index) { reads = reads || derived.contains(index); });
    }
    if (!reads) continue;
    if (later.opcode == opcode && (modifier.empty() || std::ranges::count(later.modifiers, modifier) > 0)) return true;
    if (!later.operands[0].is_address) for_registers(later.operands[0], add);
  }
  return false;
}

/// Whether it is the first guess for a compare-and-swap, or a look at whether an atomic is needed. A stale value does
/// no harm to either, so they are commonly plain loads.
bool precedes_atomic(const Decoder& d) {
  const Operand& own = d.operand(1);
  bool has_atomic = false;
  for (const Statement& later : d.following(purpose_reach)) {
    if (later.opcode == "bar" || later.opcode == "barrier") break;
    if ((later.opcode != "atom" && later.opcode != "red") || later.operands.size() < 2) continue;
    has_atomic = true;
    const Operand& other = later.operands[later.opcode == "atom" ? 1 : 0];
    if (other.name == own.name && other.value == own.value && feeds(d, "setp")) return true;
  }
  return has_atomic && feeds(d, "atom", "cas");
}

/// Whether it is the first access after a fence, as the store is that sets a flag or opens a lock.
bool follows_fence(const Decoder& d) {
  const std::span<const Statement> before = d.preceding(purpose_reach);
  for (auto earlier = before.rbegin(); earlier != before.rend(); ++earlier) {
    if (earlier->opcode == "membar" || earlier->opcode == "fence")
      return std::ranges::count(earlier->modifiers, "proxy") == 0;
    const bool is_parameter = std::ranges::count(earlier->modifiers, "param") > 0;
    if (!is_parameter && std::ranges::any_of(earlier->operands, &Operand::is_address)) break;
  }
  return false;
}

uint8_t take_flags(Decoder& d, bool writes, Address window) {
  const bool is_strong = take_ordering(d);
  const bool is_volatile = d.take("volatile") || (!writes && d.take("cv"));
  if (is_strong) return Access::is_strong;
  if (!writes && (precedes_atomic(d) || (d.take("cg") && feeds(d, "setp")))) return Access::is_strong;
  if (writes && !is_volatile && follows_fence(d)) return Access::is_strong;
  if (!is_volatile) return 0;
  const bool is_signal = writes || feeds(d, "setp") || (d.statement().is_inline && window != shared_window);
  return Access::is_volatile | (is_signal ? Access::is_strong : 0);
}

template <bool Writes>
void decode_access(Decoder& d) {
  const Address window = d.take_window();
  const uint8_t flags = take_flags(d, Writes, window);
  d.ignore("weak mmio nc ca cg cs lu wb wt v2 v4");
  d.ignore_cache_hints();
  const Type type = d.type();
  const Reference reference = d.reference(d.operand(Writes ? 0 : 1), window);
  const std::vector<Slot> elements = Writes ? d.sources(d.operand(1), type.bytes(), type.is_float())
                                            : d.destinations(d.operand(0), type.bytes(), type.is_signed());
  if (!std::has_single_bit(elements.size()) || elements.size() > 4 || type.bytes() == 0) d.refuse();
  Handler run = type.bytes() == 8 ? run_access<uint64_t, Writes> : run_access<uint32_t, Writes>;
  if (type.bytes() == 2) run = type.is_signed() && !Writes ? run_access<int16_t, false> : run_access<uint16_t, Writes>;
  if (type.bytes() == 1) run = type.is_signed() && !Writes ? run_access<int8_t, false> : run_access<uint8_t, Writes>;
  Slots slots{};
  std::ranges::copy(elements, slots.begin());
  d.emit(run, slots, elements.size() | uint32_t{flags} << flags_shift).address = reference;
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
        transfers.push_back(
            {place + i * size, {}, size, size == 8 ? warp.wide[values[i]][lane] : warp.narrow[values[i]][lane]});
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
