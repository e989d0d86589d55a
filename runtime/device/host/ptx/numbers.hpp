// PTX's types, and floating-point formats that C++ lacks.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

namespace kiln::ptx {

enum class Rounding { nearest, zero, down, up, away };

inline double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }

/// A sign, an exponent and a fraction, in up to 32 bits.
struct Format {
  int exponent_bits = 0;
  int fraction_bits = 0;
  int unused_bits = 0;  ///< below the fraction
  bool has_infinity = true;

  [[nodiscard]] int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  [[nodiscard]] uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }
  [[nodiscard]] uint32_t largest() const { return sign() - (has_infinity ? 1U << fraction_bits : 1) - 1; }

  /// Bits above the sign are ignored.
  [[nodiscard]] double widen(uint32_t bits) const {
    bits >>= unused_bits;
    const uint32_t code = bits & (sign() - 1);
    // As a double with the same fields, which is then rebiased. Subnormal numbers get a leading 1, and lose it again.
    const uint32_t lacking = code >> fraction_bits == 0 ? 1U << fraction_bits : 0;
    const uint64_t fields =
        (uint64_t{code + lacking} << (52 - fraction_bits)) + (uint64_t(least_exponent() + 1022) << 52);
    double size = std::bit_cast<double>(fields) - (lacking != 0 ? power_of_two(least_exponent()) : 0);
    if (code > largest()) size = has_infinity && code == largest() + 1 ? INFINITY : NAN;
    return std::bit_cast<double>(std::bit_cast<uint64_t>(size) | uint64_t{(bits & sign()) != 0} << 63);
  }

  /// With `saturates`, what would be infinite is the largest number instead.
  [[nodiscard]] uint32_t narrow(double value, Rounding rounding = Rounding::nearest, bool saturates = false) const {
    if (std::isnan(value)) return (sign() - 1) << unused_bits;
    const bool is_negative = std::signbit(value);
    if (rounding == (is_negative ? Rounding::up : Rounding::down)) rounding = Rounding::zero;
    const double size = std::min(std::abs(value), 0x1p200);
    const int exponent = std::max(static_cast<int>(std::bit_cast<uint64_t>(size) >> 52) - 1023, least_exponent());
    const double steps = size * power_of_two(fraction_bits - exponent);
    auto code = static_cast<int64_t>(steps);
    const double rest = steps - static_cast<double>(code);
    if (rounding == Rounding::nearest) {
      code = static_cast<int64_t>(steps + 0x1p52 - 0x1p52);
    } else if (rounding != Rounding::zero) {
      code += int64_t{rounding == Rounding::away ? rest >= 0.5 : rest > 0};
    }
    code += int64_t{exponent - least_exponent()} << fraction_bits;
    const bool stays_finite = saturates || (rounding == Rounding::zero && std::isfinite(value));
    code = std::min<int64_t>(code, largest() + (stays_finite ? 0 : 1));
    return (static_cast<uint32_t>(code) | (is_negative ? sign() : 0)) << unused_bits;
  }
};

inline constexpr Format half_format{5, 10};
inline constexpr Format float_format{8, 23};

// The common conversions again, in forms that can be vectorised. They round to nearest.

inline float widen_half(uint32_t bits) {
  const uint32_t fields = (bits & 0x7fff) << 13;
  const float normal = std::bit_cast<float>(fields + ((127 - 15) << 23));
  const float subnormal = std::bit_cast<float>(fields + ((127 - 14) << 23)) - 0x1p-14F;
  const float size = fields >= 31U << 23 ? std::bit_cast<float>(fields | 0xffU << 23)
                     : fields < 1U << 23 ? subnormal
                                         : normal;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(size) | (bits & 0x8000) << 16);
}

inline uint32_t narrow_to_half(float value) {
  const float size = std::abs(value);
  const auto bits = std::bit_cast<uint32_t>(size);
  const uint32_t normal = (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  // In a float near 0.5, the last place is that of a subnormal half.
  const uint32_t subnormal = std::bit_cast<uint32_t>(size + 0.5F) & 0x7ff;
  const uint32_t code = size < 0x1p-14F ? subnormal : std::min(normal, 0x7c00U);
  return std::isnan(value) ? 0x7fff : code | (std::bit_cast<uint32_t>(value) >> 16 & 0x8000);
}

inline uint32_t narrow_to_bfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// For a rounding other than to nearest.
template <class To, class From>
To round_integer(From value, Rounding rounding) {
  const auto nearest = static_cast<To>(value);
  const __int128_t excess = static_cast<__int128_t>(nearest) - value;
  const bool goes_up = rounding == Rounding::up || (rounding == Rounding::zero && nearest < 0);
  if (goes_up ? excess >= 0 : excess <= 0) return nearest;
  return std::nextafter(nearest, goes_up ? To{INFINITY} : To{-INFINITY});
}

struct Type {
  enum class Kind { bits, unsigned_integer, signed_integer, floating, predicate };

  std::string_view name;
  Kind kind = Kind::bits;
  uint32_t bits = 0;  ///< of one element
  uint32_t count = 1;
  Format format;  ///< of a float of up to 32 bits

  [[nodiscard]] uint32_t bytes() const { return bits * count / 8; }
  [[nodiscard]] bool is_signed() const { return kind == Kind::signed_integer; }
  [[nodiscard]] bool is_float() const { return kind == Kind::floating; }

  /// The value of the element in the low bits.
  [[nodiscard]] double widen(uint64_t word) const {
    if (is_float()) return bits == 64 ? std::bit_cast<double>(word) : format.widen(word);
    word <<= 64 - bits;
    if (is_signed()) return static_cast<double>(static_cast<int64_t>(word) >> (64 - bits));
    return static_cast<double>(word >> (64 - bits));
  }
};

std::optional<Type> find_type(std::string_view name);

/// Into [0, 1], with NaN as 0.
template <class T>
T saturate(T value) {
  return value > 0 ? std::min(value, T{1}) : T{0};
}

template <class T>
T flush_subnormal(T value, T least_normal = 0x1p-126F) {
  return std::abs(value) < least_normal ? std::copysign(T{0}, value) : value;
}

/// These two pass over a NaN, and take -0 to be less than 0.
template <class T>
T minimum(T a, T b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return std::isnan(b) || a > b || (a == b && std::signbit(b)) ? a : b;
}

}  // namespace kiln::ptx
