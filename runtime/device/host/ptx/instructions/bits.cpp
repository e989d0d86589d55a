// Logic, shifts and bit fields.
#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {
namespace {

template <class T>
constexpr uint32_t width_of = 8 * sizeof(T);

constexpr uint64_t low_mask(uint32_t bits) { return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1; }

/// A true predicate is all ones, however its literal is written.
template <class Function>
void decode_logic(Decoder& d) {
  const Type type = d.type();
  Operands arguments = d.arguments();
  for (Operand& argument : arguments) {
    if (type.kind == Type::Kind::predicate && argument.kind == Operand::Kind::number) {
      argument.value = to_word(argument.value != 0);
    }
  }
  d.with_word(type,
              [&]<class T>(T) { d.compute([](T a, T b) -> T { return Function{}(a, b); }, d.operand(0), arguments); });
}

void decode_shift_right(Decoder& d) {
  d.with_integer(d.type(), [&]<class T>(T) {
    d.compute([](T a, uint32_t b) {
      const auto shifted = static_cast<T>(a >> std::min(b, width_of<T> - 1));
      return b < width_of<T> || std::is_signed_v<T> ? shifted : T{0};
    });
  });
}

void decode_funnel_shift(Decoder& d) {
  const bool is_left = d.require_one("r l") == 1;
  const bool clamps = d.require_one("wrap clamp") == 1;
  d.type();
  const Operand count = clamps ? d.derive([](uint32_t c) { return std::min(c, 32U); }, {d.operand(3)})
                               : d.derive([](uint32_t c) { return c % 32; }, {d.operand(3)});
  d.compute([](uint32_t a, uint32_t b, uint32_t c) { return static_cast<uint32_t>((uint64_t{b} << 32 | a) >> c % 64); },
            d.operand(0),
            {d.operand(1), d.operand(2), is_left ? d.derive([](uint32_t c) { return 32 - c; }, {count}) : count});
}

void decode_permute(Decoder& d) {
  d.type();
  Operand selector = d.operand(3);
  if (const auto mode = d.take_one("f4e b4e rc8 ecl ecr rc16")) {
    // Each mode is four selectors, of which the operand picks one.
    constexpr std::array<uint64_t, 6> modes{0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
                                            0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
    selector = d.derive([](uint64_t all, uint32_t c) { return static_cast<uint32_t>(all >> c % 4 * 16); },
                        {number(modes.at(*mode)), selector});
  }
  d.compute(
      [](uint32_t a, uint32_t b, uint32_t c) {
        const auto pick = [&](uint32_t place) {
          const uint32_t code = c >> 4 * place;
          const uint32_t byte = ((code & 4) != 0 ? b : a) >> code % 4 * 8 & 0xff;
          return ((code & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * place;
        };
        return pick(0) | pick(1) | pick(2) | pick(3);
      },
      d.operand(0), {d.operand(1), d.operand(2), selector});
}

void decode_extract(Decoder& d) {
  d.with_integer(d.type(), [&]<class T>(T) {
    d.compute([](T a, uint32_t start, uint32_t length) {
      start &= 0xff;
      length &= 0xff;
      const uint64_t mask = low_mask(std::min(length, width_of<T> - std::min(start, width_of<T>)));
      const bool is_negative =
          std::is_signed_v<T> && length > 0 && (a >> std::min(start + length - 1, width_of<T> - 1) & 1) != 0;
      return static_cast<T>((to_word(a) >> start % width_of<T> & mask) | (is_negative ? ~mask : 0));
    });
  });
}

void decode_insert(Decoder& d) {
  d.with_word(d.type(), [&]<class T>(T) {
    d.compute([](T a, T b, uint32_t start, uint32_t length) {
      start &= 0xff;
      if (start >= width_of<T>) return b;
      const auto mask = static_cast<T>(low_mask(length & 0xff) << start);
      return (b & ~mask) | (a << start & mask);
    });
  });
}

void decode_find_highest(Decoder& d) {
  const bool gives_shift = d.take("shiftamt");
  const Type type = d.type();
  d.with_word(type, [&]<class T>(T) {
    d.compute([gives_shift, is_signed = type.is_signed()](T a) {
      if (is_signed && a >> (width_of<T> - 1) != 0) a = ~a;
      const auto zeros = static_cast<uint32_t>(std::countl_zero(a));
      return a == 0 ? ~0U : gives_shift ? zeros : width_of<T> - 1 - zeros;
    });
  });
}

uint32_t find_nth_set(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return has_lane(mask, base % 32) ? base : ~0U;
  int64_t left = std::abs(int64_t{offset});
  for (uint32_t at = base; at < 32; at += offset > 0 ? 1 : -1) {
    if (has_lane(mask, at) && --left == 0) return at;
  }
  return ~0U;
}

template <class T>
T reverse_bits(T value) {
  T mask = ~T{0};
  for (uint32_t shift = width_of<T> / 2; shift > 0; shift /= 2) {
    mask ^= mask << shift;
    value = (value >> shift & mask) | (value << shift & ~mask);
  }
  return value;
}

uint32_t look_up_bits(uint32_t a, uint32_t b, uint32_t c, uint32_t truth) {
  const auto choose = [](uint32_t by, uint32_t set, uint32_t clear) { return (by & set) | (~by & clear); };
  const auto pair = [&](int row) { return choose(c, 0 - (truth >> (row + 1) & 1), 0 - (truth >> row & 1)); };
  return choose(a, choose(b, pair(6), pair(4)), choose(b, pair(2), pair(0)));
}

void decode_mask(Decoder& d) {
  const bool clamps = d.require_one("wrap clamp") == 1;
  d.type();
  d.compute([clamps](uint32_t start, uint32_t length) {
    if (clamps && start >= 32) return 0U;
    return static_cast<uint32_t>(low_mask(clamps ? length : length % 32) << start % 32);
  });
}

void decode_extend(Decoder& d) {
  const bool clamps = d.require_one("wrap clamp") == 1;
  d.compute([clamps, is_signed = d.type().is_signed()](uint32_t a, uint32_t bits) {
    bits = clamps ? std::min(bits, 32U) : bits % 32;
    const auto mask = static_cast<uint32_t>(low_mask(bits));
    return is_signed && bits > 0 && has_lane(a, bits - 1) ? a | ~mask : a & mask;
  });
}

}  // namespace

void add_bit_instructions(InstructionTable& table) {
  table["and"] = decode_logic<std::bit_and<>>;
  table["or"] = decode_logic<std::bit_or<>>;
  table["xor"] = decode_logic<std::bit_xor<>>;
  table["not"] = [](Decoder& d) { d.with_word(d.type(), [&]<class T>(T) { d.compute([](T a) { return ~a; }); }); };
  table["cnot"] = [](Decoder& d) {
    d.with_integer(d.type(), [&]<class T>(T) { d.compute([](T a) { return Word<T>{a == 0}; }); });
  };
  table["lop3"] = [](Decoder& d) {
    d.type();
    d.compute([](uint32_t a, uint32_t b, uint32_t c, uint32_t truth) { return look_up_bits(a, b, c, truth); });
  };
  table["shl"] = [](Decoder& d) {
    d.with_word(d.type(), [&]<class T>(T) {
      d.compute([](T a, uint32_t b) { return b < width_of<T> ? a << b % width_of<T> : 0; });
    });
  };
  table["shr"] = decode_shift_right;
  table["shf"] = decode_funnel_shift;
  table["prmt"] = decode_permute;
  table["bfe"] = decode_extract;
  table["bfi"] = decode_insert;
  table["bfind"] = decode_find_highest;
  table["bmsk"] = decode_mask;
  table["szext"] = decode_extend;
  table["fns"] = [](Decoder& d) {
    d.type();
    d.compute([](uint32_t mask, uint32_t base, int32_t offset) { return find_nth_set(mask, base, offset); });
  };
  table["popc"] = [](Decoder& d) {
    d.with_word(d.type(), [&]<class T>(T) { d.compute([](T a) { return std::popcount(a); }); });
  };
  table["clz"] = [](Decoder& d) {
    d.with_word(d.type(), [&]<class T>(T) { d.compute([](T a) { return std::countl_zero(a); }); });
  };
  table["brev"] = [](Decoder& d) {
    d.with_word(d.type(), [&]<class T>(T) { d.compute([](T a) { return reverse_bits(a); }); });
  };
}

}  // namespace kiln::ptx
