// Shuffles, votes and the other instructions that the lanes of a mask run together.
#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {
namespace {

/// The registers of such an instruction, as `Warp::run_collective` has them.
struct CollectiveRows {
  CollectiveRows(Warp& warp, const Instruction& instruction)
      : result(warp.narrow[instruction.slots[0]]),
        predicate(warp.narrow[instruction.slots[1]]),
        a(warp.narrow[instruction.slots[2]]),
        b(warp.narrow[instruction.slots[3]]),
        c(warp.narrow[instruction.slots[4]]) {}

  Row<uint32_t>& result;
  Row<uint32_t>& predicate;
  const Row<uint32_t>& a;
  const Row<uint32_t>& b;
  const Row<uint32_t>& c;
};

void set_lanes(Row<uint32_t>& row, Lanes lanes, uint32_t value) {
  for_lanes(lanes, [&](uint32_t lane) { row[lane] = value; });
}

/// The mask is the statement's last operand.
void emit_collective(Decoder& d, Handler inner, const Operand& result, Operands arguments, uint32_t mode = 0) {
  Operands results = Decoder::items_of(result);
  results.resize(2, {.kind = Operand::Kind::sink});
  arguments.resize(3);
  const Slots slots{d.destination(results[0]), d.destination(results[1]), d.source(arguments[0]),
                    d.source(arguments[1]),    d.source(arguments[2]),    d.source(d.operand(d.operand_count() - 1))};
  d.emit(Warp::run_collective, slots, mode).inner = inner;
}

enum class Shuffle { up, down, butterfly, index };

void run_shuffle(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const CollectiveRows rows(warp, instruction);
  const Row<uint32_t> values = rows.a;
  const auto kind = static_cast<Shuffle>(instruction.mode);
  for_lanes(lanes, [&](uint32_t lane) {
    const uint32_t by = rows.b[lane] % warp_size;
    const uint32_t segment = (rows.c[lane] >> 8) % warp_size;
    const auto bound = static_cast<int32_t>((lane & segment) | (rows.c[lane] % warp_size & ~segment));
    const uint32_t wanted = kind == Shuffle::up          ? lane - by
                            : kind == Shuffle::down      ? lane + by
                            : kind == Shuffle::butterfly ? lane ^ by
                                                         : (lane & segment) | (by & ~segment);
    const bool is_inside =
        kind == Shuffle::up ? static_cast<int32_t>(wanted) >= bound : static_cast<int32_t>(wanted) <= bound;
    const uint32_t from = is_inside ? wanted : lane;
    // What a lane outside the mask gives is undefined, and so NaN.
    rows.result[lane] = has_lane(lanes, from) ? values[from] : ~0U;
    rows.predicate[lane] = to_word(is_inside);
  });
}

void run_vote(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const CollectiveRows rows(warp, instruction);
  const Lanes ayes = true_lanes(rows.a, lanes);
  const std::array results{ayes, to_word(ayes == lanes), to_word(ayes != 0), to_word(ayes == lanes || ayes == 0)};
  set_lanes(rows.result, lanes, results.at(instruction.mode));
}

void run_match(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const CollectiveRows rows(warp, instruction);
  const bool needs_all = instruction.mode == 1;
  Row<uint32_t> peers{};
  for (const uint32_t lane : each(lanes)) {
    peers[lane] = lanes & lanes_holding(rows.a, rows.a[lane]) & lanes_holding(rows.b, rows.b[lane]);
  }
  for (const uint32_t lane : each(lanes)) {
    rows.result[lane] = needs_all && peers[lane] != lanes ? 0 : peers[lane];
    rows.predicate[lane] = to_word(peers[lane] == lanes);
  }
}

void decode_match(Decoder& d) {
  d.require_one("sync");
  const size_t mode = d.require_one("any all");
  const Operand high = d.type().bits == 64
                           ? d.derive([](uint64_t a) { return static_cast<uint32_t>(a >> 32); }, {d.operand(1)})
                           : number(0);
  emit_collective(d, run_match, d.operand(0), {d.operand(1), high}, mode);
}

/// Its second operand is the sign bit, if the numbers have one.
void run_reduction(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const CollectiveRows rows(warp, instruction);
  const uint32_t sign = rows.b[first_lane(lanes)];
  uint32_t all = rows.a[first_lane(lanes)];
  for (const uint32_t lane : each(lanes & (lanes - 1))) {
    const uint32_t a = rows.a[lane];
    const bool is_less = (a ^ sign) < (all ^ sign);
    all = std::array{all + a, is_less ? a : all, is_less ? all : a, all & a, all | a, all ^ a}.at(instruction.mode);
  }
  set_lanes(rows.result, lanes, all);
}

void run_election(Warp& warp, const Instruction& instruction, Lanes lanes) {
  const CollectiveRows rows(warp, instruction);
  set_lanes(rows.result, lanes, first_lane(lanes));
  for (const uint32_t lane : each(lanes)) rows.predicate[lane] = to_word(lane == first_lane(lanes));
}

}  // namespace

void emit_warp_barrier(Decoder& d) {
  emit_collective(d, [](Warp&, const Instruction&, Lanes) {}, {.kind = Operand::Kind::sink}, {});
}

void add_warp_instructions(InstructionTable& table) {
  table["shfl"] = [](Decoder& d) {
    d.require_one("sync");
    d.type();
    emit_collective(d, run_shuffle, d.operand(0), d.arguments(), d.require_one("up down bfly idx"));
  };
  table["vote"] = [](Decoder& d) {
    d.require_one("sync");
    d.type();
    emit_collective(d, run_vote, d.operand(0), {d.operand(1)}, d.require_one("ballot all any uni"));
  };
  table["match"] = decode_match;
  table["redux"] = [](Decoder& d) {
    d.require_one("sync");
    const Type type = d.type();
    if (type.is_float()) d.refuse();
    emit_collective(d, run_reduction, d.operand(0), {d.operand(1), number(type.is_signed() ? 1U << 31 : 0)},
                    d.require_one("add min max and or xor"));
  };
  table["elect"] = [](Decoder& d) {
    d.require_one("sync");
    emit_collective(d, run_election, d.operand(0), {});
  };
  table["activemask"] = [](Decoder& d) {
    d.type();
    d.emit([result = d.destination(d.operand(0))](Warp& warp, Lanes lanes) {
      set_lanes(warp.narrow[result], lanes, lanes);
    });
  };
}

}  // namespace kiln::ptx
