// Comparisons, and selection by them.
#include "device/host/ptx/instructions/floating.hpp"

namespace kiln::ptx {
namespace {

enum class Relation { equal, unequal, less, at_most, both_numbers };

/// Each of PTX's comparisons is a relation, perhaps with its operands swapped, and perhaps negated.
struct Condition {
  Relation relation = Relation::equal;
  bool swaps = false;
  bool negates = false;
};

Condition take_condition(Decoder& d) {
  using enum Relation;
  constexpr auto conditions = std::to_array<Condition>({
      {equal},
      {unequal},
      {less},
      {at_most},
      {less, true},
      {at_most, true},
      {less},
      {at_most},
      {less, true},
      {at_most, true},
      {unequal, false, true},
      {equal, false, true},
      {at_most, true, true},
      {less, true, true},
      {at_most, false, true},
      {less, false, true},
      {both_numbers},
      {both_numbers, false, true},
  });
  return conditions.at(d.require_one("eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan"));
}

template <class T>
void emit_relation(Decoder& d, Relation relation, const Operand& result, const Operands& pair) {
  if (relation == Relation::equal) d.compute([](T a, T b) { return a == b; }, result, pair);
  if (relation == Relation::unequal) d.compute([](T a, T b) { return a < b || b < a; }, result, pair);
  if (relation == Relation::less) d.compute([](T a, T b) { return a < b; }, result, pair);
  if (relation == Relation::at_most) d.compute([](T a, T b) { return a <= b; }, result, pair);
  if (relation == Relation::both_numbers) d.compute([](T a, T b) { return a <= b || b < a; }, result, pair);
}

/// The comparison that `setp` and `set` make.
class Comparer {
 public:
  Comparer(Decoder& d, const Type& type)
      : d_(d), type_(type), condition_(take_condition(d)), flushes_(d.take("ftz")), logic_(d.take_one("and or xor")) {}

  /// Of the operands, or of one half of each. The result is not yet combined with the last operand.
  void compare(const Operand& result, uint32_t half = 0) const {
    Operands pair{prepared(d_.operand(1), half), prepared(d_.operand(2), half)};
    if (condition_.swaps) std::swap(pair[0], pair[1]);
    const auto emit = [&]<class T>(T) { emit_relation<T>(d_, condition_.relation, result, pair); };
    if (type_.is_float()) {
      type_.bits == 64 ? emit(double{}) : emit(float{});
    } else {
      d_.with_integer(type_, emit);
    }
    if (condition_.negates) d_.compute([](uint32_t a) { return ~a; }, result, {result});
  }

  [[nodiscard]] Operand compared(uint32_t half) const {
    const Operand result = d_.temporary(4);
    compare(result, half);
    return result;
  }

  [[nodiscard]] Operand combined(const Operand& truth) const {
    if (!logic_) return truth;
    const auto combine = [logic = *logic_](bool a, bool b) { return std::array{a && b, a || b, a != b}.at(logic); };
    return d_.derive(combine, {truth, d_.operand(3)});
  }

 private:
  [[nodiscard]] Operand prepared(Operand value, uint32_t half) const {
    if (!type_.is_float()) return value;
    if (type_.bits > 16) return flushes_ ? flushed(d_, type_, value) : value;
    if (half == 1) value = d_.derive([](uint32_t a) { return a >> 16; }, {value});
    value = widened(d_, type_, value);
    return flushes_ ? d_.derive([](float a) { return flush_subnormal(a, 0x1p-14F); }, {value}) : value;
  }

  Decoder& d_;
  Type type_;
  Condition condition_;
  bool flushes_;
  std::optional<size_t> logic_;
};

void decode_set_predicate(Decoder& d) {
  const Type type = d.type();
  const Comparer comparer(d, type);
  const Operands results = Decoder::items_of(d.operand(0));
  if (results.size() == 1 && d.operand_count() == 3) return comparer.compare(results[0]);
  const Operand first = comparer.compared(0);
  const Operand second = type.count == 2 ? comparer.compared(1) : d.derive([](uint32_t a) { return ~a; }, {first});
  const Operands both{comparer.combined(first), comparer.combined(second)};
  for (size_t i = 0; i < std::min(results.size(), both.size()); ++i) d.move(results[i], both[i], 4);
}

void decode_set(Decoder& d) {
  const Type to = d.type();
  const Type from = d.type();
  const Comparer comparer(d, from);
  const uint32_t truth = to.is_float() ? to.format.narrow(1) : from.count == 2 ? 0xffff : ~0U;
  const Operand low = comparer.combined(comparer.compared(0));
  const Operand high = from.count == 2 ? comparer.combined(comparer.compared(1)) : number(0);
  d.compute([](uint32_t a, uint32_t b, uint32_t value) { return (a & value) | (b & value) << 16; }, d.operand(0),
            {low, high, number(truth)});
}

void emit_select(Decoder& d, const Type& type, const Operand& predicate) {
  Operands arguments{d.operand(1), d.operand(2), predicate};
  for (size_t i = 0; i < 2; ++i) {
    arguments[i] = slot_operand(d.source(arguments[i], type.bytes(), type.is_float()), type.bytes());
  }
  d.with_word(type,
              [&]<class T>(T) { d.compute([](T a, T b, bool p) { return p ? a : b; }, d.operand(0), arguments); });
}

void decode_select_by_sign(Decoder& d) {
  const Type type = d.type();
  const Type sign = d.type();
  const Operand by = d.take("ftz") ? flushed(d, sign, d.operand(3)) : d.operand(3);
  emit_select(d, type,
              sign.is_float() ? d.derive([](float c) { return c >= 0; }, {by})
                              : d.derive([](int32_t c) { return c >= 0; }, {by}));
}

}  // namespace

void add_comparison_instructions(InstructionTable& table) {
  table["setp"] = decode_set_predicate;
  table["set"] = decode_set;
  table["selp"] = [](Decoder& d) { emit_select(d, d.type(), d.operand(3)); };
  table["slct"] = decode_select_by_sign;
}

}  // namespace kiln::ptx
