// Atomics and fences.
#include "device/host/ptx/instructions/atomic.hpp"

#include <cstring>

namespace kiln::ptx {
namespace {

enum class UpdateKind { add, min, max, bit_and, bit_or, bit_xor, increment, decrement, exchange, compare_and_swap };

uint64_t combine_floats(UpdateKind kind, const Type& type, uint64_t old, uint64_t given) {
  const auto combine = [&](auto a, auto b) {
    return kind == UpdateKind::add ? a + b : kind == UpdateKind::min ? minimum(a, b) : maximum(a, b);
  };
  if (type.bits == 64) return to_word(combine(from_word<double>(old), from_word<double>(given)));
  if (type.bits == 32) return to_word(combine(from_word<float>(old), from_word<float>(given)));
  uint64_t result = 0;
  for (uint32_t shift = 0; shift < 16 * type.count; shift += 16) {
    result |= type.format.narrow(combine(type.widen(old >> shift), type.widen(given >> shift))) << shift;
  }
  return result;
}

uint64_t combine_integers(UpdateKind kind, const Type& type, uint64_t old, uint64_t b, uint64_t c) {
  b &= ~uint64_t{0} >> (64 - type.bits);
  const uint64_t sign = uint64_t{type.is_signed()} << (type.bits - 1);
  switch (kind) {
    case UpdateKind::add: return old + b;
    case UpdateKind::min: return std::min(old ^ sign, b ^ sign) ^ sign;
    case UpdateKind::max: return std::max(old ^ sign, b ^ sign) ^ sign;
    case UpdateKind::bit_and: return old & b;
    case UpdateKind::bit_or: return old | b;
    case UpdateKind::bit_xor: return old ^ b;
    case UpdateKind::increment: return old >= b ? 0 : old + 1;
    case UpdateKind::decrement: return old == 0 || old > b ? b : old - 1;
    case UpdateKind::exchange: return b;
    default: return old == b ? c : old;
  }
}

template <class T>
uint64_t update_atomically(std::byte* data, const Update& update, uint64_t b, uint64_t c) {
  const std::atomic_ref<T> word(*reinterpret_cast<T*>(data));
  T old = word.load(std::memory_order_relaxed);
  while (!word.compare_exchange_weak(old, static_cast<T>(update.combine(old, b, c)))) {
  }
  return old;
}

void emit_fence(Decoder& d, bool reaches_grid) {
  d.emit([=](Warp& warp, Lanes lanes) {
    // An update is a full fence for the blocks on other cores.
    ++warp.grid.fences;
    if (warp.grid.races) warp.grid.races->fence(warp, lanes, reaches_grid);
  });
}

/// atom, and red, which has no result.
void decode_atomic(Decoder& d) {
  const size_t first = d.statement().opcode == "atom" ? 1 : 0;
  take_ordering(d);
  d.ignore_cache_hints();
  d.ignore("noftz v2 v4 v8");
  const Reference reference = d.reference(d.operand(first), d.take_window());
  const Type type = d.type();
  const size_t operation = d.require_one(update_names);
  if (type.bytes() < 2) d.refuse();
  const Update update = make_update(operation, type);
  const uint32_t bytes = update.bytes;
  const std::vector<Slot> values = d.sources(d.operand(first + 1), bytes, type.is_float());
  const bool swaps = static_cast<UpdateKind>(operation) == UpdateKind::compare_and_swap;
  const Slot swapped = d.source(swaps ? d.operand(first + 2) : number(0), bytes);
  const bool is_used = first == 1 && d.is_used(d.operand(0));
  const std::vector<Slot> results = is_used ? d.destinations(d.operand(0), bytes) : std::vector<Slot>{};
  if (is_used && results.size() != values.size()) d.refuse();
  d.emit([=](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      const uint64_t all = bytes * values.size();
      const Place place = warp.place(lane, warp.address(reference, lane), all, all, true);
      for (size_t i = 0; i < values.size(); ++i) {
        const uint64_t old = update.apply(warp, warp.access(lane), place + i * bytes, warp.word(values[i], bytes, lane),
                                          warp.word(swapped, bytes, lane), is_used);
        if (!is_used) continue;
        if (lane == first_lane(lanes)) warp.poll(place, old);
        if (bytes == 8) {
          warp.wide[results[i]][lane] = old;
        } else {
          warp.narrow[results[i]][lane] = old;
        }
      }
    }
  });
}

void decode_fence(Decoder& d) {
  // Proxies are not modelled, and an mbarrier can be used as soon as it is initialised.
  if (d.take("proxy") || d.take("mbarrier_init")) {
    return d.ignore(
        "async alias global shared::cta shared::cluster async::generic tensormap::generic acquire release "
        "sync_restrict::shared::cta sync_restrict::shared::cluster cta cluster gpu sys");
  }
  d.ignore("sc acq_rel acquire release sync_restrict::shared::cta sync_restrict::shared::cluster");
  emit_fence(d, d.require_one("cta cluster gpu sys gl") >= 2);
}

}  // namespace

bool take_ordering(Decoder& d) {
  const std::optional<size_t> semantics = d.take_one("relaxed acquire release acq_rel");
  const size_t scope = d.take_one("cta cluster gpu sys").value_or(2);
  if (semantics >= 2) emit_fence(d, scope >= 2);
  return semantics.has_value();
}

Update make_update(size_t operation, const Type& type) {
  const auto kind = static_cast<UpdateKind>(operation);
  return {type.bytes(), [=](uint64_t old, uint64_t b, uint64_t c) {
            return type.is_float() && kind <= UpdateKind::max ? combine_floats(kind, type, old, b)
                                                              : combine_integers(kind, type, old, b, c);
          }};
}

uint64_t Update::apply(Warp& warp, const Access& access, const Place& place, uint64_t b, uint64_t c,
                       bool is_used) const {
  if (!warp.grid.is_watched()) {
    return bytes == 8   ? update_atomically<uint64_t>(place.data, *this, b, c)
           : bytes == 4 ? update_atomically<uint32_t>(place.data, *this, b, c)
                        : update_atomically<uint16_t>(place.data, *this, b, c);
  }
  const Access update{access.lane, access.pc, Access::is_strong | Access::is_update};
  uint64_t old = 0;
  if (is_used || warp.grid.unset_reads) {
    warp.read(update, place, &old, bytes);
  } else {
    std::memcpy(&old, place.data, bytes);
  }
  const uint64_t updated = combine(old, b, c);
  warp.write(update, place, &updated, bytes);
  return old;
}

void add_atomic_instructions(InstructionTable& table) {
  table["atom"] = table["red"] = decode_atomic;
  table["fence"] = table["membar"] = decode_fence;
}

}  // namespace kiln::ptx
