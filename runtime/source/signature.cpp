#include "source/signature.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/tokens.hpp"

namespace kiln {
namespace {

/// The dtype table's spelling of a type, or of a vector of it, that the demangler has spelt.
std::string table_spelling(std::string_view name) {
  if (name.ends_with("_16a") || name.ends_with("_32a")) name.remove_suffix(4);
  if (name == "unsigned int") return "unsigned";
  if (name == "long" || name == "unsigned long") return std::string(name) + " long";
  if (name.size() > 1 && (name.substr(0, name.size() - 1) == "long" || name.substr(0, name.size() - 1) == "ulong")) {
    return replace_all(std::string(name), "long", "longlong");
  }
  return std::string(name);
}

std::optional<NumberType> number_type(std::string_view demangled) {
  if (demangled == "char") return NumberType{.dtype = DType::i8, .is_plain_char = true};
  const std::string name = table_spelling(demangled);
  for (const DTypeInfo& info : dtype_table()) {
    if (name == info.cpp_type) return NumberType{info.dtype};
    const size_t digit = info.cpp_vector.find('#');
    if (name.size() != info.cpp_vector.size() || digit >= name.size() || name[digit] < '1' || name[digit] > '4')
      continue;
    if (std::string(name).replace(digit, 1, "#") == info.cpp_vector) return NumberType{info.dtype, name[digit] - '0'};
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
  if (dtype == tensor) return true;
  if (size_of(dtype) != size_of(tensor)) return false;
  if (is_plain_char) return true;
  // Bytes hold bools and 8-bit floats, and atomics on 64-bit counters take only the unsigned type.
  return dtype == DType::u8 ? tensor != DType::i8 : dtype == DType::u64 && tensor == DType::i64;
}

int NumberType::alignment() const { return std::min(16, info_of(dtype).bytes * (lanes == 3 ? 1 : lanes)); }

std::vector<Parameter> parse_signature(std::string_view signature) {
  std::vector<Parameter> parameters;
  for (const std::string_view spelling : split_arguments(signature)) {
    const size_t offset = argument_bytes(parameters);
    parameters.emplace_back(parse_parameter(spelling)).offset = offset;
  }
  return parameters;
}

}  // namespace kiln
