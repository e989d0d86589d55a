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
  if (demangled == "dim3") return NumberType{DType::u32, 3};
  if (demangled == "char") return NumberType{.dtype = DType::i8, .is_plain_char = true};
  const std::string name = table_spelling(demangled);
  for (const DTypeInfo& info : dtype_table()) {
    if (name == info.cpp_type) return NumberType{info.dtype};
    const size_t digit = info.cpp_vector.find('#');
    if (name.size() != info.cpp_vector.size() || digit >= name.size() || name[digit] < '1' || name[digit] > '4')
      continue;
    if (std::string(name).replace(digit, 1, "#") != info.cpp_vector) continue;
    return NumberType{
        .dtype = info.dtype, .lanes = name[digit] - '0', .most_alignment = demangled.ends_with("_32a") ? 32 : 16};
  }
  return std::nullopt;
}

/// A size, as a demangler spells it: 24ul.
size_t size_in(std::string_view text) { return parse_integer(text.substr(0, text.find('u'))).value_or(0); }

Parameter parse_type(std::string_view spelling, int depth);

Parameter parse_pointer(std::string_view spelling, int depth) {
  Parameter pointer{.spelling = std::string(spelling), .is_pointer = true, .size = sizeof(void*)};
  // A pointer to arrays, `float (*) [3]`, points to their elements.
  const std::string_view base =
      spelling.substr(0, spelling.ends_with('*') ? spelling.size() - 1 : spelling.find(" (*)"));
  std::string_view plain = base;
  for (const std::string_view qualifier : {" restrict", " volatile", " const"}) {
    if (!plain.ends_with(qualifier)) continue;
    plain.remove_suffix(qualifier.size());
    pointer.points_to_const = qualifier == " const";
  }
  pointer.points_to_void = plain == "void";
  pointer.number = number_type(plain);
  pointer.element = std::make_shared<Parameter>(parse_type(plain, depth + 1));
  // The demangler writes `float const*`; people write it the other way round.
  if (pointer.number && spelling.substr(plain.size()) == " const*") pointer.spelling = kiln::format("const {}*", plain);
  return pointer;
}

/// The probe in shims/probe spells enums, structs and arrays with what is needed to fill them.
Parameter parse_type(std::string_view spelling, int depth) {
  constexpr int deepest = 16;
  if (spelling.ends_with(" restrict")) spelling = spelling.substr(0, spelling.rfind(' '));
  Parameter type{.spelling = std::string(spelling)};
  if (depth > deepest) return type;
  if (spelling.ends_with('*') || (spelling.ends_with(']') && contains(spelling, " (*) ["))) {
    return parse_pointer(spelling, depth);
  }
  const std::vector<std::string_view> parts = template_arguments(spelling);
  if (spelling.starts_with("kiln_struct<") && parts.size() == 4) {
    const auto vector = number_type(parts[0]);
    return {.spelling = std::string(parts[0] == "kiln_a_struct" ? "a struct" : parts[0]),
            .is_struct = true,
            .number = vector ? vector : number_type(parts[1]),
            .size = size_in(parts[2]),
            .alignment = size_in(parts[3])};
  }
  if (spelling.starts_with("kiln_enum<") && parts.size() == 2) {
    type = parse_type(parts[1], depth + 1);
    type.spelling = parts[0];
    type.is_enum = true;
  } else if (spelling.starts_with("kiln_array<") && parts.size() == 2) {
    type.element = std::make_shared<Parameter>(parse_type(parts[0], depth + 1));
    type.extent = size_in(parts[1]);
    type.size = type.extent * type.element->size;
    type.spelling = kiln::format("{}[{}]", type.element->spelling, type.extent);
  } else if (const auto number = number_type(spelling)) {
    type.number = number;
    type.is_struct = number->lanes > 1;
    type.size = size_of(number->dtype) * number->lanes;
  } else if (contains(spelling, "(*)") || spelling == "decltype(nullptr)") {
    type.is_pointer = true;
    type.size = sizeof(void*);
  }
  return type;
}

}  // namespace

bool NumberType::is_element_of(DType tensor) const {
  if (dtype == tensor) return true;
  if (size_of(dtype) != size_of(tensor)) return false;
  if (is_plain_char) return true;
  // Bytes hold bools and 8-bit floats, and atomics on 64-bit counters take only the unsigned type.
  return dtype == DType::u8 ? tensor != DType::i8 : dtype == DType::u64 && tensor == DType::i64;
}

int NumberType::alignment() const { return std::min(most_alignment, info_of(dtype).bytes * (lanes == 3 ? 1 : lanes)); }

std::vector<Parameter> parse_signature(std::string_view signature) {
  std::vector<Parameter> parameters;
  for (const std::string_view spelling : split_arguments(signature)) {
    const size_t offset = argument_bytes(parameters);
    Parameter& parameter = parameters.emplace_back(parse_type(spelling, 0));
    parameter.offset = offset;
    parameter.bytes =
        std::max<size_t>((parameter.size + parameter_alignment - 1) / parameter_alignment, 1) * parameter_alignment;
  }
  return parameters;
}

Member parse_member(std::string_view description) {
  const std::vector<std::string_view> parts = template_arguments(description);
  if (parts.size() != 3) return {};
  Member member{parse_type(parts[0], 0), size_in(parts[2])};
  member.type.offset = size_in(parts[1]);
  return member;
}

}  // namespace kiln
