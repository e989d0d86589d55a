#include "source/signature.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/tokens.hpp"

namespace kiln {
namespace {

using Kind = NumberType::Kind;

struct KnownType {
  std::string_view name;         ///< as the demangler spells it
  std::string_view vector_stem;  ///< `uint` for uint4
  NumberType type;
};

constexpr std::array<KnownType, 16> known_types{{
    {"__half", "__half", {Kind::floating, 2, DType::f16}},
    {"__nv_bfloat16", "__nv_bfloat16", {Kind::floating, 2, DType::bf16}},
    {"float", "float", {Kind::floating, 4, DType::f32}},
    {"double", "double", {Kind::floating, 8, DType::f64}},
    {"bool", "", {Kind::boolean, 1, DType::boolean}},
    {"char", "", {Kind::character, 1, DType::i8}},
    {"signed char", "char", {Kind::signed_integer, 1, DType::i8}},
    {"unsigned char", "uchar", {Kind::unsigned_integer, 1, DType::u8}},
    {"short", "short", {Kind::signed_integer, 2, std::nullopt}},
    {"unsigned short", "ushort", {Kind::unsigned_integer, 2, std::nullopt}},
    {"int", "int", {Kind::signed_integer, 4, DType::i32}},
    {"unsigned int", "uint", {Kind::unsigned_integer, 4, DType::u32}},
    {"long", "long", {Kind::signed_integer, 8, DType::i64}},
    {"long long", "longlong", {Kind::signed_integer, 8, DType::i64}},
    // There is no u64 tensor, and atomics on 64-bit counters take only the unsigned type.
    {"unsigned long", "ulong", {Kind::unsigned_integer, 8, DType::i64}},
    {"unsigned long long", "ulonglong", {Kind::unsigned_integer, 8, DType::i64}},
}};

std::optional<NumberType> number_type(std::string_view name) {
  if (const KnownType* known = find_named(known_types, name)) return known->type;
  if (name.ends_with("_16a") || name.ends_with("_32a")) name.remove_suffix(4);
  for (const KnownType& known : known_types) {
    if (name.size() < 2 || name.back() < '1' || name.back() > '4') break;
    if (name.substr(0, name.size() - 1) != known.vector_stem) continue;
    NumberType vector = known.type;
    vector.lanes = name.back() - '0';
    return vector;
  }
  return std::nullopt;
}

Parameter parse_parameter(std::string_view spelling) {
  Parameter parameter{.spelling = std::string(spelling)};
  std::string_view base = spelling;
  // A pointer to arrays, `float (*) [3]`, points to their elements.
  if (base.ends_with('*') || (base.ends_with(']') && contains(base, " (*) ["))) {
    parameter.is_pointer = true;
    base = base.substr(0, base.ends_with('*') ? base.size() - 1 : base.find(" (*)"));
  }
  const std::string plain = replace_all(replace_all(std::string(base), " const", ""), " volatile", "");
  parameter.points_to_void = plain == "void";
  parameter.points_to_const = base.ends_with(" const") || base.ends_with(" const volatile");
  parameter.number = number_type(plain);
  // The demangler writes `float const*`; people write it the other way round.
  if (parameter.number && spelling == plain + " const*") parameter.spelling = "const " + plain + "*";
  return parameter;
}

}  // namespace

bool NumberType::is_element_of(DType tensor) const {
  return dtype == tensor || (kind == Kind::character && size_of(tensor) == 1) ||
         (dtype == DType::u8 && tensor == DType::boolean);
}

int NumberType::alignment() const { return std::min(16, bytes * (lanes == 3 ? 1 : lanes)); }

std::vector<Parameter> parse_signature(std::string_view signature) {
  std::vector<Parameter> parameters;
  for (const std::string_view spelling : split_arguments(signature)) parameters.push_back(parse_parameter(spelling));
  return parameters;
}

}  // namespace kiln
