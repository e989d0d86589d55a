#include "spec/value.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/strided.hpp"

namespace kiln {

int64_t to_integer(const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  const double number = to_number(value);
  if (number != std::floor(number)) reject({}, "{} is not a whole number", number);
  if (std::abs(number) >= 0x1p63) reject({}, "{} does not fit a signed 64-bit integer", to_source(value));
  return static_cast<int64_t>(number);
}

double to_number(const Value& value) {
  if (const auto* dtype = std::get_if<DType>(&value)) reject({}, "{} is a type, not a number", name_of(*dtype));
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* large = std::get_if<LargeUnsigned>(&value)) return static_cast<double>(large->value);
  return std::get<double>(value);
}

std::optional<double> named_number(std::string_view name) {
  return name == "inf" || name == ".inf" || name == "INFINITY" ? std::optional(HUGE_VAL) : std::nullopt;
}

std::string to_source(const Value& value) {
  if (const auto* dtype = std::get_if<DType>(&value)) return std::string(cuda_name(*dtype));
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (const auto* large = std::get_if<LargeUnsigned>(&value)) return kiln::format("{}u", large->value);
  if (std::isinf(to_number(value))) return to_number(value) > 0 ? "INFINITY" : "-INFINITY";
  const std::string text = kiln::format("{}", std::get<double>(value));
  return contains(text, ".") || contains(text, "e") ? text : text + ".0";
}

int64_t Tensor::bytes() const {
  return strides.empty() ? byte_count(dtype, shape) : byte_count(dtype, {span_of(shape, strides)});
}

}  // namespace kiln
