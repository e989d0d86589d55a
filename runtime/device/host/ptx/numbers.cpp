#include "device/host/ptx/numbers.hpp"

#include <array>

#include "base/text.hpp"

namespace kiln::ptx {

std::optional<Type> find_type(std::string_view name) {
  using enum Type::Kind;
  constexpr Format bfloat{8, 7};
  constexpr Format e4m3{4, 3, 0, false};
  constexpr Format e5m2{5, 2};
  static constexpr auto types = std::to_array<Type>({
      {"pred", predicate, 32},
      {"b8", bits, 8},
      {"b16", bits, 16},
      {"b32", bits, 32},
      {"b64", bits, 64},
      {"b1", bits, 1},
      {"u4", unsigned_integer, 4},
      {"u8", unsigned_integer, 8},
      {"u16", unsigned_integer, 16},
      {"u32", unsigned_integer, 32},
      {"u64", unsigned_integer, 64},
      {"u16x2", unsigned_integer, 16, 2},
      {"s4", signed_integer, 4},
      {"s8", signed_integer, 8},
      {"s16", signed_integer, 16},
      {"s32", signed_integer, 32},
      {"s64", signed_integer, 64},
      {"s16x2", signed_integer, 16, 2},
      {"e4m3", floating, 8, 1, e4m3},
      {"e4m3x2", floating, 8, 2, e4m3},
      {"e5m2", floating, 8, 1, e5m2},
      {"e5m2x2", floating, 8, 2, e5m2},
      {"f16", floating, 16, 1, half_format},
      {"f16x2", floating, 16, 2, half_format},
      {"bf16", floating, 16, 1, bfloat},
      {"bf16x2", floating, 16, 2, bfloat},
      {"tf32", floating, 32, 1, {8, 10, 13}},
      {"f32", floating, 32, 1, float_format},
      {"f64", floating, 64},
  });
  const Type* found = find_named(types, name);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

}  // namespace kiln::ptx
