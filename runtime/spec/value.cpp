#include "spec/value.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kiln {

int64_t to_integer(const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  const double number = to_number(value);
  if (number != std::floor(number)) reject({}, "{} is not a whole number", number);
  if (std::abs(number) >= 0x1p63) reject({}, "{} does not fit 64 bits", number);
  return static_cast<int64_t>(number);
}

double to_number(const Value& value) {
  if (const auto* dtype = std::get_if<DType>(&value)) reject({}, "{} is a type, not a number", name_of(*dtype));
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<double>(*integer);
  return std::get<double>(value);
}

std::string to_source(const Value& value) {
  if (const auto* dtype = std::get_if<DType>(&value)) return std::string(cuda_name(*dtype));
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  const std::string text = kiln::format("{}", std::get<double>(value));
  return contains(text, ".") || contains(text, "e") ? text : text + ".0";
}

}  // namespace kiln
