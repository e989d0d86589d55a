// Integer arithmetic.
#include <limits>

#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {
namespace {

/// The type that holds any product of two T.
template <class T>
using Product = std::conditional_t<sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>,
                                   std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

int32_t clamp_to_int(int64_t value) { return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX)); }

/// For a type such as s16x2.
void for_integer_halves(Decoder& d, const Type& type, int64_t (*function)(int64_t, int64_t), bool relu = false) {
  d.compute([=](uint32_t a, uint32_t b) {
    uint32_t both = 0;
    for (const int shift : {0, 16}) {
      const int64_t half =
          function(static_cast<int64_t>(type.widen(a >> shift)), static_cast<int64_t>(type.widen(b >> shift)));
      both |= static_cast<uint32_t>(relu && half < 0 ? 0 : half & 0xffff) << shift;
    }
    return both;
  });
}

/// The statement's result is the sum of two terms, or their difference, with the carry if it takes or gives that.
template <bool Subtracts>
void emit_sum(Decoder& d, const Type& type, const Operand& a, const Operand& b) {
  const bool takes_carry = d.statement().opcode.ends_with('c');
  const bool gives_carry = d.take("cc");
  if (d.take("sat")) {
    d.compute([](int32_t x, int32_t y) { return clamp_to_int(Subtracts ? int64_t{x} - y : int64_t{x} + y); },
              d.operand(0), {a, b});
    return;
  }
  d.with_word(type, [&]<class T>(T) {
    if (!takes_carry && !gives_carry) {
      d.compute([](T x, T y) { return Subtracts ? x - y : x + y; }, d.operand(0), {a, b});
      return;
    }
    const Operands terms{a, b, takes_carry ? d.carry() : number(0)};
    const Operand carry = d.derive(
        [](T x, T y, uint32_t c) -> uint32_t { return Subtracts ? x < y || x - y < c : x + y < x || x + y + c < c; },
        terms);
    d.compute([](T x, T y, uint32_t c) { return Subtracts ? x - y - c : x + y + c; }, d.operand(0), terms);
    if (gives_carry) d.move(d.carry(), carry, 4);
  });
}

template <bool Subtracts>
void decode_sum(Decoder& d) {
  const Type type = d.type();
  if (type.count == 2 && !Subtracts) return for_integer_halves(d, type, [](int64_t a, int64_t b) { return a + b; });
  emit_sum<Subtracts>(d, type, d.operand(1), d.operand(2));
}

enum class ProductPart { low, high, wide };

void emit_product(Decoder& d, const Type& type, ProductPart part, const Operand& result) {
  const Operands factors{d.operand(1), d.operand(2)};
  if (d.statement().opcode.ends_with("24")) {
    const auto low_bits = [is_signed = type.is_signed()](uint32_t x) {
      return is_signed ? int64_t{static_cast<int32_t>(x << 8) >> 8} : int64_t{x & 0xffffff};
    };
    const int shift = part == ProductPart::high ? 16 : 0;
    d.compute([=](uint32_t a, uint32_t b) { return static_cast<uint32_t>(low_bits(a) * low_bits(b) >> shift); }, result,
              factors);
  } else if (part == ProductPart::low) {
    d.with_word(type, [&]<class T>(T) { d.compute([](T a, T b) { return a * b; }, result, factors); });
  } else {
    d.with_integer(type, [&]<class T>(T) {
      if (part == ProductPart::high) {
        d.compute([](T a, T b) { return static_cast<T>(Product<T>{a} * b >> 8 * sizeof(T)); }, result, factors);
      } else if constexpr (sizeof(T) < 8) {
        using Wide = std::conditional_t<sizeof(T) == 4, uint64_t, uint32_t>;
        d.compute([](T a, T b) { return static_cast<Wide>(Product<T>{a} * b); }, result, factors);
      } else {
        d.refuse();
      }
    });
  }
}

void decode_multiply(Decoder& d) {
  const auto part = static_cast<ProductPart>(d.require_one("lo hi wide"));
  emit_product(d, d.type(), part, d.operand(0));
}

void decode_multiply_add(Decoder& d) {
  const auto part = static_cast<ProductPart>(d.require_one("lo hi wide"));
  const Type type = d.type();
  if (part == ProductPart::low && d.statement().opcode == "mad" && d.statement().modifiers.size() == 2) {
    return d.with_word(type, [&]<class T>(T) { d.compute([](T a, T b, T c) { return a * b + c; }); });
  }
  Type sum_type = type;
  sum_type.bits *= part == ProductPart::wide ? 2 : 1;
  const Operand product = d.temporary(sum_type.bytes());
  emit_product(d, type, part, product);
  emit_sum<false>(d, sum_type, product, d.operand(3));
}

template <class T, bool GivesRemainder>
void run_division(Warp& warp, const Instruction& instruction, Lanes lanes) {
  for (const uint32_t lane : each(lanes)) {
    const T a = from_word<T>(warp.row<T>(instruction.slots[1])[lane]);
    const T b = from_word<T>(warp.row<T>(instruction.slots[2])[lane]);
    if (b == 0) warp.fault(lane, "an integer division by zero");
    // The least number over -1 would trap.
    const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
    const Word<T> quotient = negates ? 0 - to_word(a) : to_word<T>(a / b);
    warp.row<T>(instruction.slots[0])[lane] = GivesRemainder ? to_word(a) - quotient * to_word(b) : quotient;
  }
}

template <bool GivesRemainder>
void decode_division(Decoder& d) {
  d.with_integer(d.type(), [&]<class T>(T) {
    d.emit(run_division<T, GivesRemainder>, {d.destination(d.operand(0), sizeof(T)), d.source(d.operand(1), sizeof(T)),
                                             d.source(d.operand(2), sizeof(T))});
  });
}

template <bool IsMaximum>
void decode_integer_extreme(Decoder& d) {
  const Type type = d.type();
  const bool relu = d.take("relu");
  if (type.count == 2) {
    return for_integer_halves(d, type, [](int64_t a, int64_t b) { return (a < b) == IsMaximum ? b : a; }, relu);
  }
  d.with_integer(type, [&]<class T>(T) { d.compute([](T a, T b) { return (a < b) == IsMaximum ? b : a; }); });
  if (relu) d.compute([](int32_t a) { return std::max(a, 0); }, d.operand(0), {d.operand(0)});
}

/// dp4a, and dp2a, whose first operand is two halves.
void decode_dot_product(Decoder& d) {
  const bool has_halves = d.statement().opcode == "dp2a";
  const int first = has_halves ? 16 * static_cast<int>(d.require_one("lo hi")) : 0;
  Type left = d.type();
  Type right = d.type();
  left.bits = has_halves ? 16 : 8;
  right.bits = 8;
  d.compute([=](uint32_t a, uint32_t b, uint32_t c) {
    double sum = 0;
    for (uint32_t i = 0; i < 32 / left.bits; ++i)
      sum += left.widen(a >> i * left.bits) * right.widen(b >> (first + 8 * i));
    return c + static_cast<uint32_t>(static_cast<int64_t>(sum));
  });
}

/// The only video instructions that compilers still emit, for intrinsics such as __vsadu4.
template <uint32_t Bits>
void decode_differences(Decoder& d) {
  constexpr uint32_t mask = (1 << Bits) - 1;
  const bool is_signed = d.type().is_signed();
  Type left = d.type();
  Type right = d.type();
  left.bits = right.bits = Bits;
  const bool sums = d.take("add");
  const double most = d.take("sat") ? mask >> int{is_signed} : HUGE_VAL;
  d.compute([=](uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result = sums ? c : 0;
    for (uint32_t shift = 0; shift < 32; shift += Bits) {
      const auto gap =
          static_cast<uint32_t>(std::min(std::abs(left.widen(a >> shift) - right.widen(b >> shift)), most));
      result += sums ? gap : (gap & mask) << shift;
    }
    return result;
  });
}

}  // namespace

void add_integer_instructions(InstructionTable& table) {
  table["add"] = table["addc"] = decode_sum<false>;
  table["sub"] = table["subc"] = decode_sum<true>;
  table["mul"] = table["mul24"] = decode_multiply;
  table["mad"] = table["madc"] = table["mad24"] = decode_multiply_add;
  table["div"] = decode_division<false>;
  table["rem"] = decode_division<true>;
  table["min"] = decode_integer_extreme<false>;
  table["max"] = decode_integer_extreme<true>;
  table["dp4a"] = table["dp2a"] = decode_dot_product;
  table["vabsdiff4"] = decode_differences<8>;
  table["vabsdiff2"] = decode_differences<16>;
  table["neg"] = [](Decoder& d) { d.with_word(d.type(), [&]<class T>(T) { d.compute([](T a) { return 0 - a; }); }); };
  table["abs"] = [](Decoder& d) {
    d.with_integer(d.type(), [&]<class T>(T) {
      if constexpr (std::is_signed_v<T>) {
        d.compute([](T a) { return a < 0 ? 0 - to_word(a) : to_word(a); });
      } else {
        d.refuse();
      }
    });
  };
  table["sad"] = [](Decoder& d) {
    d.with_integer(d.type(), [&]<class T>(T) {
      d.compute([](T a, T b, Word<T> c) { return c + to_word(std::max(a, b)) - to_word(std::min(a, b)); });
    });
  };
}

}  // namespace kiln::ptx
