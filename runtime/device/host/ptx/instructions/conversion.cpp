// cvt, between any two types.
#include <limits>

#include "device/host/ptx/instructions/floating.hpp"

namespace kiln::ptx {
namespace {

/// Extends an integer of up to 32 bits to fill the result's register.
void emit_extension(Decoder& d, const Type& type, const Operand& result, const Operand& value) {
  const auto emit = [&]<class T>(T) {
    if (result.bytes == 8) {
      d.compute([](T a) { return int64_t{a}; }, result, {value});
    } else {
      d.compute([](T a) { return to_word(a); }, result, {value});
    }
  };
  if (type.bits == 8) return type.is_signed() ? emit(int8_t{}) : emit(uint8_t{});
  if (type.bits == 16) return type.is_signed() ? emit(int16_t{}) : emit(uint16_t{});
  type.is_signed() ? emit(int32_t{}) : emit(uint32_t{});
}

Operand extended(Decoder& d, const Type& type, const Operand& value, uint32_t bytes) {
  if (type.bytes() >= bytes) return value;
  const Operand result = d.temporary(bytes);
  emit_extension(d, type, result, value);
  return result;
}

int64_t clamp_to(const Type& type, __int128_t value) {
  const __int128_t end = __int128_t{1} << (type.bits - uint32_t{type.is_signed()});
  return static_cast<int64_t>(std::clamp<__int128_t>(value, type.is_signed() ? -end : 0, end - 1));
}

void convert_integers(Decoder& d, const Type& to, const Type& from) {
  const Operand& result = d.operand(0);
  Operand value = d.operand(1);
  const bool saturates = d.take("sat");
  if (saturates) {
    value =
        d.derive([=](uint64_t a) { return clamp_to(to, from.is_signed() ? __int128_t{static_cast<int64_t>(a)} : a); },
                 {extended(d, from, value, 8)});
  }
  const Type& narrower = to.bits <= from.bits || saturates ? to : from;
  if (narrower.bits == 64) return d.move(result, value, 8);
  if (narrower.bits == 32 && value.bytes == 8 && result.bytes != 8) {
    d.compute([](uint64_t a) { return static_cast<uint32_t>(a); }, result, {value});
  } else {
    emit_extension(d, narrower, result, value);
  }
}

void convert_from_integer(Decoder& d, const Type& to, Type from) {
  const Rounding rounding = d.take_rounding();
  d.ignore("ftz");
  const Operand value = extended(d, from, d.operand(1), 4);
  from.bits = std::max(from.bits, 32U);
  d.with_integer(from, [&]<class From>(From) {
    if constexpr (sizeof(From) >= 4) {
      if (to.bits == 16) {
        d.compute([=](From a) { return to.format.narrow(static_cast<double>(a), rounding); }, d.operand(0), {value});
        return;
      }
      with_float(d, to, [&]<class To>(To) {
        // Compilers convert unsigned numbers in two steps, which only round as one does to nearest.
        if (rounding == Rounding::nearest) {
          d.compute([](From a) { return static_cast<To>(a); }, d.operand(0), {value});
        } else {
          d.compute([=](From a) { return round_integer<To>(a, rounding); }, d.operand(0), {value});
        }
      });
    }
  });
  if (to.bits == 32 && d.take("sat")) d.compute([](float a) { return saturate(a); }, d.operand(0), {d.operand(0)});
}

/// The value as a whole number, if the statement asks for one.
Operand take_whole(Decoder& d, const Type& type, Operand value) {
  const std::optional<size_t> mode = d.take_one("rni rzi rmi rpi");
  with_float(d, type, [&]<class T>(T) {
    if (mode == 0) value = d.derive([](T a) { return std::nearbyint(a); }, {value});
    if (mode == 1) value = d.derive([](T a) { return std::trunc(a); }, {value});
    if (mode == 2) value = d.derive([](T a) { return std::floor(a); }, {value});
    if (mode == 3) value = d.derive([](T a) { return std::ceil(a); }, {value});
  });
  return value;
}

template <class To, class From>
To saturating_cast(From value) {
  using Range = std::numeric_limits<To>;
  if (std::isnan(value))
    return sizeof(To) == 8 || sizeof(From) == 8 ? static_cast<To>(Word<To>{1} << (8 * sizeof(To) - 1)) : 0;
  if (value >= static_cast<From>(Range::max())) return Range::max();
  return value <= static_cast<From>(Range::min()) ? Range::min() : static_cast<To>(value);
}

void convert_to_integer(Decoder& d, const Type& to, const Type& from, const Operand& whole) {
  d.ignore("sat");
  with_float(d, from, [&]<class From>(From) {
    if (to.bits == 8) {
      d.compute(
          [=](From a) { return static_cast<int32_t>(!std::isnan(a) ? clamp_to(to, saturating_cast<int32_t>(a)) : 0); },
          d.operand(0), {whole});
      return;
    }
    d.with_integer(
        to, [&]<class To>(To) { d.compute([](From a) { return saturating_cast<To>(a); }, d.operand(0), {whole}); });
  });
}

/// To a type that C++ lacks. `values` are floats or doubles, and the first of two goes in the upper half.
void convert_to_format(Decoder& d, const Type& to, const Type& from, const Operands& values) {
  const Rounding rounding = d.take_rounding();
  const bool relu = d.take("relu");
  const bool stays_finite = d.take("satfinite");
  const bool saturates = d.take("sat");
  const bool is_plain = rounding == Rounding::nearest && !relu && !stays_finite && !saturates && from.bits == 32;
  if (values.size() != to.count) d.refuse();
  Operands parts;
  for (const Operand& value : values) {
    if (is_plain && to.name.starts_with("f16")) {
      parts.push_back(d.derive([](float a) { return narrow_to_half(a); }, {value}));
    } else if (is_plain && to.name.starts_with("bf16")) {
      parts.push_back(d.derive([](float a) { return narrow_to_bfloat(a); }, {value}));
    } else if (rounding == Rounding::away && !stays_finite && to.name == "tf32") {
      parts.push_back(d.derive(
          [](float a) { return (std::bit_cast<uint32_t>(a) + (std::isfinite(a) ? 0x1000 : 0)) & ~0x1fffU; }, {value}));
    } else {
      with_float(d, from, [&]<class T>(T) {
        parts.push_back(d.derive(
            [=](T a) {
              return to.format.narrow(saturates ? saturate(a) : relu && a <= 0 ? 0 : a, rounding, stays_finite);
            },
            {value}));
      });
    }
  }
  if (to.count == 1) return d.move(d.operand(0), parts[0], 4);
  d.compute([](uint32_t high, uint32_t low, uint32_t bits) { return high << bits % 32 | low; }, d.operand(0),
            {parts[0], parts[1], number(to.bits)});
}

void convert_from_float(Decoder& d, const Type& to, Type from) {
  Operands values = d.arguments();
  if (values.empty()) d.refuse();
  // This one keeps a NaN's bits.
  if (from.name == "bf16" && to.name == "f32" && d.statement().modifiers.size() == 2) {
    return d.move(d.operand(0), widened(d, from, values[0]), 4);
  }
  if (from.count == 2) {
    values = {d.derive([](uint32_t a, uint32_t bits) { return a >> bits % 32; }, {values[0], number(from.bits)}),
              values[0]};
  }
  if (from.bits < 32) {
    for (Operand& value : values) value = widened(d, from, value);
    from = *find_type("f32");
  }
  const bool flushes = d.take("ftz");
  if (flushes && from.bits == 32) values[0] = flushed(d, from, values[0]);
  values[0] = take_whole(d, from, values[0]);
  if (!to.is_float()) return convert_to_integer(d, to, from, values[0]);
  if (to.name != "f32" && to.name != "f64") return convert_to_format(d, to, from, values);

  const Operand& result = d.operand(0);
  with_float(d, from, [&]<class From>(From) {
    with_float(d, to, [&]<class To>(To) {
      set_rounding(d.compute([](From a) { return static_cast<To>(a); }, result, values), d.take_rounding());
    });
  });
  if (flushes && to.bits == 32) d.move(result, flushed(d, to, result), 4);
  if (d.take("sat"))
    with_float(d, to, [&]<class T>(T) { d.compute([](T a) { return saturate(a); }, result, {result}); });
}

void convert_and_pack(Decoder& d, const Type& to) {
  d.require_one("sat");
  d.ignore("b32");
  d.compute(
      [to](int32_t a, int32_t b, uint32_t rest) {
        const auto field = [&](int32_t value) {
          return static_cast<uint64_t>(clamp_to(to, value)) & ((1U << to.bits) - 1);
        };
        return static_cast<uint32_t>((uint64_t{rest} << to.bits | field(a)) << to.bits | field(b));
      },
      d.operand(0), {d.operand(1), d.operand(2), d.operand_or(3, number(0))});
}

}  // namespace

void add_conversion_instructions(InstructionTable& table) {
  table["cvt"] = [](Decoder& d) {
    const Type to = d.type();
    const Type from = d.type();
    if (d.take("pack") && to.bits <= 16) return convert_and_pack(d, to);
    if (from.is_float()) return convert_from_float(d, to, from);
    to.is_float() ? convert_from_integer(d, to, from) : convert_integers(d, to, from);
  };
}

}  // namespace kiln::ptx
