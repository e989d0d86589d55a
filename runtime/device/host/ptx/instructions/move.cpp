// Moves, special registers, and conversions between address spaces.
#include <chrono>

#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {
namespace {

template <class Function>
Special of_thread(const Function& function) {
  return {.of_thread = function};
}

template <class Function>
Special of_block(const Function& function) {
  return {.of_block = function};
}

std::optional<Special> find_axis_special(std::string_view name, uint32_t Dim3::* axis) {
  const auto clusters = [axis](const Grid& grid) { return grid.geometry.grid.*axis / grid.cluster.*axis; };
  if (name == "%tid") {
    return of_thread(
        [=](const Warp& warp, uint32_t lane) { return index_at(warp.thread(lane), warp.grid.geometry.block).*axis; });
  }
  if (name == "%ntid") return of_block([=](const Block& block) { return block.cluster->grid.geometry.block.*axis; });
  if (name == "%ctaid") return of_block([=](const Block& block) { return block.index.*axis; });
  if (name == "%nctaid") return of_block([=](const Block& block) { return block.cluster->grid.geometry.grid.*axis; });
  if (name == "%clusterid") return of_block([=](const Block& block) { return block.cluster->index.*axis; });
  if (name == "%nclusterid") return of_block([=](const Block& block) { return clusters(block.cluster->grid); });
  if (name == "%cluster_nctaid") return of_block([=](const Block& block) { return block.cluster->grid.cluster.*axis; });
  if (name != "%cluster_ctaid") return std::nullopt;
  return of_block([=](const Block& block) { return index_at(block.rank, block.cluster->grid.cluster).*axis; });
}

/// The clocks count nanoseconds, so that a kernel which waits by them takes about as long as on a GPU.
void emit_clock(Decoder& d, std::string_view name) {
  const Operand now = d.temporary(8);
  d.emit([slot = now.index, shift = name.ends_with("_hi") ? 32 : 0](Warp& warp, Lanes) {
    const std::chrono::nanoseconds time = std::chrono::steady_clock::now().time_since_epoch();
    warp.wide[slot].fill(time.count() >> shift);
  });
  d.move(d.operand(0), now, d.operand(0).bytes);
}

void emit_pack(Decoder& d, const Type& type) {
  const Operands& parts = d.operand(1).items;
  if (parts.empty()) d.refuse();
  const uint64_t bits = type.bits / parts.size();
  Operand whole = parts.back();
  d.with_word(type, [&]<class T>(T) {
    for (size_t i = parts.size() - 1; i-- > 0;) {
      whole = d.derive([](T high, uint32_t low, uint32_t shift,
                          uint32_t mask) { return high << shift % (8 * sizeof(T)) | (low & mask); },
                       {whole, parts[i], number(bits), number((uint64_t{1} << bits) - 1)});
    }
  });
  d.move(d.operand(0), whole, type.bytes());
}

void emit_unpack(Decoder& d, const Type& type) {
  const Operands& parts = d.operand(0).items;
  d.with_word(type, [&]<class T>(T) {
    for (size_t i = 0; i < parts.size(); ++i) {
      d.compute([](T whole, uint32_t shift) { return static_cast<uint32_t>(whole >> shift % (8 * sizeof(T))); },
                parts[i], {d.operand(1), number(i * type.bits / parts.size())});
    }
  });
}

void decode_move(Decoder& d) {
  const Type type = d.type();
  const Operand& from = d.operand(1);
  if (from.kind == Operand::Kind::list) return emit_pack(d, type);
  if (d.operand(0).kind == Operand::Kind::list) return emit_unpack(d, type);
  if (from.kind == Operand::Kind::symbol &&
      (from.name.starts_with("%clock") || from.name.starts_with("%globaltimer"))) {
    return emit_clock(d, from.name);
  }
  if (type.kind == Type::Kind::predicate) {
    d.compute([](bool a) { return a; });
  } else {
    d.move(d.operand(0), from, type.bytes(), type.is_float());
  }
}

void decode_convert_address(Decoder& d) {
  const bool is_from_generic = d.take("to");
  const Address window = d.take_window();
  if (d.type().bits != 64) d.refuse();
  d.compute([](uint64_t a, uint64_t b) { return a + b; }, d.operand(0),
            {d.operand(1), number(is_from_generic ? 0 - window : window)});
}

void decode_is_in_space(Decoder& d) {
  constexpr std::array<Address, 7> windows{shared_window, shared_window, shared_window, local_window, parameter_window};
  const size_t space = d.require_one("shared shared::cta shared::cluster local param global const");
  const bool is_constant = space == 6;
  const Slot result = d.destination(d.operand(0));
  d.emit([=, window = windows.at(space), given = d.source(d.operand(1), 8)](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      const Address address = warp.wide[given][lane];
      const uint32_t rank = address >> shared_address_bits & 0xff;
      const Area* area = is_constant ? warp.find_area(address, 1) : nullptr;
      const bool is_remote = space < 2 && rank != 0 && rank != warp.block.rank + 1;
      warp.narrow[result][lane] = to_word(window_of(address) == window && !is_remote &&
                                          (!is_constant || (area != nullptr && area->is_read_only)));
    }
  });
}

void decode_rank_of(Decoder& d) {
  d.take_window();
  d.type();
  const Slot result = d.destination(d.operand(0));
  d.emit([=, given = d.source(d.operand(1))](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      const uint32_t rank = warp.narrow[given][lane] >> shared_address_bits;
      warp.narrow[result][lane] = rank == 0 ? warp.block.rank : rank - 1;
    }
  });
}

}  // namespace

std::optional<Special> find_special(std::string_view name) {
  if (name.size() > 2 && name[name.size() - 2] == '.' && name.back() >= 'x' && name.back() <= 'z') {
    return find_axis_special(name.substr(0, name.size() - 2),
                             std::array{&Dim3::x, &Dim3::y, &Dim3::z}.at(name.back() - 'x'));
  }
  using Thread = const Warp&;
  static const std::map<std::string_view, Special> specials{
      {"%laneid", of_thread([](Thread, uint32_t lane) { return lane; })},
      {"%lanemask_eq", of_thread([](Thread, uint32_t lane) { return lane_bit(lane); })},
      {"%lanemask_lt", of_thread([](Thread, uint32_t lane) { return lane_bit(lane) - 1; })},
      {"%lanemask_le", of_thread([](Thread, uint32_t lane) { return 2 * lane_bit(lane) - 1; })},
      {"%lanemask_ge", of_thread([](Thread, uint32_t lane) { return 0 - lane_bit(lane); })},
      {"%lanemask_gt", of_thread([](Thread, uint32_t lane) { return 0 - 2 * lane_bit(lane); })},
      {"%warpid", of_thread([](Thread warp, uint32_t) { return warp.index; })},
      {"%nwarpid", of_block([](const Block&) { return 64; })},
      {"%smid", of_block([](const Block& block) { return block.position % block.cluster->grid.sm_count; })},
      {"%nsmid", of_block([](const Block& block) { return block.cluster->grid.sm_count; })},
      {"%cluster_ctarank", of_block([](const Block& block) { return block.rank; })},
      {"%cluster_nctarank", of_block([](const Block& block) { return block.cluster->blocks.size(); })},
      {"%is_explicit_cluster", of_block([](const Block& block) { return to_word(block.cluster->blocks.size() > 1); })},
      {"%dynamic_smem_size", of_block([](const Block& block) { return block.shared.back().bytes; })},
      {"%total_smem_size", of_block([](const Block& block) { return block.memory.size(); })},
      // Cooperative groups find the grid's barrier through these.
      {"%envreg1", of_block([](const Block& block) { return block.cluster->grid.workspace >> 32; })},
      {"%envreg2", of_block([](const Block& block) { return block.cluster->grid.workspace; })},
      // And their scratch memory for tiles of more than a warp through this.
      {"%reserved_smem_offset_1", of_block([](const Block&) { return reserved_shared_address; })},
  };
  const auto found = specials.find(name);
  return found != specials.end() ? std::optional(found->second) : std::nullopt;
}

void add_move_instructions(InstructionTable& table) {
  table["mov"] = decode_move;
  table["cvta"] = decode_convert_address;
  table["isspacep"] = decode_is_in_space;
  table["getctarank"] = decode_rank_of;
  table["mapa"] = [](Decoder& d) {
    d.take_window();
    d.with_word(d.type(), [&]<class T>(T) {
      d.compute([](T address, uint32_t rank) { return static_cast<T>(map_to_rank(address, rank)); });
    });
  };
}

}  // namespace kiln::ptx
