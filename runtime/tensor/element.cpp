#include "tensor/element.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace kiln {
namespace {

double power_of_two(int exponent) { return std::bit_cast<double>(uint64_t(exponent + 1023) << 52); }

/// Floats of any format that is narrower than f32. It rounds from double in one step: going through float, as the
/// packaged half types do, would round twice.
template <class Bits>
class NarrowFloatCodec {
 public:
  using Element = Bits;

  explicit NarrowFloatCodec(FloatFormat format)
      : fraction_(format.fraction_bits),
        bias_((1 << (format.exponent_bits - 1)) - 1),
        overflow_(format.has_infinity ? nan >> fraction_ << fraction_ : nan) {}

  [[nodiscard]] Bits encode(double value) const {
    return static_cast<Bits>((std::signbit(value) ? sign : 0) | (std::isnan(value) ? nan : magnitude_of(value)));
  }

  [[nodiscard]] double decode(Bits bits) const {
    const uint32_t magnitude = bits & ~sign;
    if (magnitude > overflow_ || magnitude == nan) return std::numeric_limits<double>::quiet_NaN();
    const int exponent = std::max(int(magnitude >> fraction_), 1);
    const uint32_t significand = magnitude - (uint32_t(exponent - 1) << fraction_);
    const double value = magnitude == overflow_ ? HUGE_VAL : significand * power_of_two(exponent - bias_ - fraction_);
    return (bits & sign) != 0 ? -value : value;
  }

 private:
  [[nodiscard]] uint32_t magnitude_of(double value) const {
    const int exponent = std::max(int(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023, 1 - bias_);
    if (exponent > bias_ + 1) return overflow_;
    // A significand that rounds up to 2 carries into the exponent.
    const auto significand = uint32_t(std::lrint(std::abs(value) * power_of_two(fraction_ - exponent)));
    return std::min((uint32_t(exponent + bias_ - 1) << fraction_) + significand, overflow_);
  }

  static constexpr uint32_t sign = 1U << (8 * sizeof(Bits) - 1);
  static constexpr uint32_t nan = sign - 1;
  int fraction_;
  int bias_;
  uint32_t overflow_;  // infinity, or NaN in a format that has none
};

/// The types that C++ has.
template <class T>
struct NativeCodec {
  using Element = T;

  static T encode(double value) {
    if constexpr (std::is_integral_v<T>) {
      using Range = std::numeric_limits<T>;
      if (std::isnan(value)) return 0;
      if (value >= static_cast<double>(Range::max())) return Range::max();
      return static_cast<T>(std::rint(std::max(value, static_cast<double>(Range::min()))));
    } else {
      return static_cast<T>(value);
    }
  }

  static double decode(T element) { return static_cast<double>(element); }
};

struct BooleanCodec : NativeCodec<uint8_t> {
  static uint8_t encode(double value) { return value != 0 ? 1 : 0; }
};

/// Calls `visit` with the one of these codecs whose elements have this size.
template <class... Codecs, class Visitor>
void visit_by_size(int bytes, const Visitor& visit, const Codecs&... codecs) {
  ((sizeof(typename Codecs::Element) == size_t(bytes) ? visit(codecs) : void()), ...);
}

template <class... Types, class Visitor>
void visit_native(int bytes, const Visitor& visit) {
  visit_by_size(bytes, visit, NativeCodec<Types>{}...);
}

template <class Visitor>
void with_codec(DType dtype, const Visitor& visit) {
  const DTypeInfo& info = info_of(dtype);
  if (is_narrow_float(dtype)) {
    return visit_by_size(info.bytes, visit, NarrowFloatCodec<uint8_t>(info.format),
                         NarrowFloatCodec<uint16_t>(info.format));
  }
  switch (info.kind) {
    case NumberKind::floating: return visit_native<float, double>(info.bytes, visit);
    case NumberKind::signed_integer: return visit_native<int8_t, int16_t, int32_t, int64_t>(info.bytes, visit);
    case NumberKind::unsigned_integer: return visit_native<uint8_t, uint16_t, uint32_t, uint64_t>(info.bytes, visit);
    case NumberKind::boolean: return visit(BooleanCodec{});
  }
}

}  // namespace

void decode(DType dtype, const void* elements, int64_t count, double* values) {
  with_codec(dtype, [=]<class Codec>(const Codec codec) {
    const auto* typed = static_cast<const typename Codec::Element*>(elements);
    for (int64_t i = 0; i < count; ++i) values[i] = codec.decode(typed[i]);
  });
}

void encode(DType dtype, const double* values, int64_t count, void* elements) {
  with_codec(dtype, [=]<class Codec>(const Codec codec) {
    auto* typed = static_cast<typename Codec::Element*>(elements);
    for (int64_t i = 0; i < count; ++i) typed[i] = codec.encode(values[i]);
  });
}

double largest_value(DType dtype) {
  const DTypeInfo& info = info_of(dtype);
  if (info.kind == NumberKind::boolean) return 1;
  if (!is_floating(dtype)) return power_of_two(8 * info.bytes - int{info.kind == NumberKind::signed_integer}) - 1;
  const auto [exponent_bits, fraction_bits, has_infinity] = info.format;
  const int spare = has_infinity ? 0 : 1;
  return (2 - power_of_two(spare - fraction_bits)) * power_of_two((1 << (exponent_bits - 1)) - 1 + spare);
}

bool holds(DType dtype, double value) {
  if (!is_floating(dtype)) {
    const DTypeInfo& info = info_of(dtype);
    const bool is_signed = info.kind == NumberKind::signed_integer;
    const double end = power_of_two(info.kind == NumberKind::boolean ? 1 : 8 * info.bytes - int{is_signed});
    return value == std::floor(value) && value < end && value >= (is_signed ? -end : 0);
  }
  uint64_t element = 0;
  double stored = 0;
  encode(dtype, &value, 1, &element);
  decode(dtype, &element, 1, &stored);
  return std::isfinite(value) ? std::isfinite(stored) : std::isnan(value) == std::isnan(stored);
}

}  // namespace kiln
