#include "tensor/element.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace kiln {
namespace {

/// A 16-bit float with `Fraction` stored mantissa bits. It rounds from double in one step: going through float,
/// as the packaged half types do, would round twice.
template <int Fraction>
struct Narrow {
  static constexpr int bias = (1 << (14 - Fraction)) - 1;
  static constexpr uint32_t infinity = 0x7fffU >> Fraction << Fraction;
  uint16_t bits;

  static double power_of_two(int exponent) { return std::bit_cast<double>(uint64_t(exponent + 1023) << 52); }

  explicit Narrow(double value) {
    uint32_t magnitude = 0x7fff;
    if (!std::isnan(value)) {
      const int exponent = std::max(int(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023, 1 - bias);
      magnitude = infinity;
      if (exponent <= bias) {
        // A significand that rounds up to 2 carries into the exponent, up to infinity.
        const auto significand = uint32_t(std::lrint(std::abs(value) * power_of_two(Fraction - exponent)));
        magnitude = (uint32_t(exponent + bias - 1) << Fraction) + significand;
      }
    }
    bits = static_cast<uint16_t>((std::signbit(value) ? 0x8000U : 0U) | magnitude);
  }

  explicit operator double() const {
    const uint32_t magnitude = bits & 0x7fffU;
    if (magnitude > infinity) return std::numeric_limits<double>::quiet_NaN();
    const int exponent = std::max(int(magnitude >> Fraction), 1);
    const uint32_t significand = magnitude - (uint32_t(exponent - 1) << Fraction);
    const double value = magnitude == infinity ? HUGE_VAL : significand * power_of_two(exponent - bias - Fraction);
    return (bits & 0x8000U) != 0 ? -value : value;
  }
};

template <class Visitor>
void with_type(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::f16: return visit.template operator()<Narrow<10>>();
    case DType::bf16: return visit.template operator()<Narrow<7>>();
    case DType::f32: return visit.template operator()<float>();
    case DType::f64: return visit.template operator()<double>();
    case DType::i8: return visit.template operator()<int8_t>();
    case DType::i32: return visit.template operator()<int32_t>();
    case DType::u32: return visit.template operator()<uint32_t>();
    case DType::i64: return visit.template operator()<int64_t>();
    case DType::u8:
    case DType::boolean: return visit.template operator()<uint8_t>();
  }
}

template <class T>
T round_to(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Range = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<double>(Range::max())) return Range::max();
    return static_cast<T>(std::rint(std::max(value, static_cast<double>(Range::min()))));
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace

void decode(DType dtype, const void* elements, int64_t count, double* values) {
  with_type(dtype, [&]<class T> {
    std::transform(static_cast<const T*>(elements), static_cast<const T*>(elements) + count, values,
                   [](T element) { return static_cast<double>(element); });
  });
}

void encode(DType dtype, const double* values, int64_t count, void* elements) {
  if (dtype == DType::boolean) {
    std::transform(values, values + count, static_cast<uint8_t*>(elements), [](double value) { return value != 0; });
    return;
  }
  with_type(dtype, [&]<class T> { std::transform(values, values + count, static_cast<T*>(elements), round_to<T>); });
}

bool holds(DType dtype, double value) {
  // The largest i64 is this as a double.
  if (dtype == DType::i64 && value == 0x1p63) return false;
  uint64_t element = 0;
  double stored = 0;
  encode(dtype, &value, 1, &element);
  decode(dtype, &element, 1, &stored);
  return is_floating(dtype) ? std::isfinite(stored) == std::isfinite(value) : stored == value;
}

}  // namespace kiln
