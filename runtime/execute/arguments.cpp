#include "execute/arguments.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

uint64_t pack_tensor(const Argument& argument, const View& view, const Parameter& parameter, Regions regions) {
  if (!parameter.is_pointer) reject({}, "it is a tensor, and the kernel takes {}", parameter.spelling);
  if (!argument.reinterpret && !parameter.points_to_void) {
    if (!parameter.number || !parameter.number->is_element_of(view.dtype)) {
      reject({}, "it is {}, and the kernel takes {}; if that is meant, write reinterpret({})", name_of(view.dtype),
             parameter.spelling, argument.text);
    }
    const int alignment = parameter.number->alignment();
    if (view.byte_offset() % alignment != 0) {
      reject({}, "it starts at byte {}, and {} needs a multiple of {}", view.byte_offset(), parameter.spelling,
             alignment);
    }
  }
  return regions.empty() ? 0 : address_of(view, regions);
}

bool fits(int64_t value, const NumberType& type) {
  if (type.kind == NumberType::Kind::boolean) return value == 0 || value == 1;
  const bool is_unsigned = type.kind == NumberType::Kind::unsigned_integer;
  const int bits = 8 * type.bytes - (is_unsigned ? 0 : 1);
  return value < 0 ? !is_unsigned && value >> bits == -1 : bits == 64 || value >> bits == 0;
}

uint64_t pack_argument(const Argument& argument, const Parameter& parameter, Regions regions) {
  if (const auto* view = std::get_if<View>(&argument.value)) return pack_tensor(argument, *view, parameter, regions);
  if (const auto* value = std::get_if<Value>(&argument.value)) return pack_number(*value, parameter);
  if (!parameter.is_pointer) reject({}, "it is null, and the kernel takes {}", parameter.spelling);
  return 0;
}

}  // namespace

uint64_t pack_number(const Value& value, const Parameter& parameter) {
  if (parameter.is_pointer) reject({}, "it is a number, and the kernel takes {}", parameter.spelling);
  if (!parameter.number || parameter.number->lanes > 1) {
    reject({}, "the kernel takes {}, and only numbers and pointers can be passed", parameter.spelling);
  }
  const NumberType& type = *parameter.number;
  const bool floating = type.kind == NumberType::Kind::floating;
  if (const auto* whole = std::get_if<int64_t>(&value); whole != nullptr && !floating && fits(*whole, type))
    return *whole;
  const double number = to_number(value);
  const DType dtype = type.dtype.value_or(DType::f64);
  if (floating ? !holds(dtype, number) : number != std::floor(number) || !fits(to_integer(value), type)) {
    reject({}, "it is {}, which does not fit {}", to_source(value), parameter.spelling);
  }
  uint64_t bits = 0;
  if (floating) encode(dtype, &number, 1, &bits);
  return floating ? bits : to_integer(value);
}

std::string KernelInterface::describe() const {
  std::vector<std::string> spellings;
  for (const Parameter& parameter : parameters) spellings.push_back(parameter.spelling);
  return kiln::format("{} takes {} ({})", label, count_of(std::ssize(parameters), "argument"), join(spellings));
}

std::vector<uint64_t> pack_arguments(const Launch& launch, const KernelInterface& kernel, Regions regions) {
  const std::vector<Parameter>& parameters = kernel.parameters;
  if (parameters.size() != launch.arguments.size()) {
    reject({}, "{}, and 'args' has {}", kernel.describe(), launch.arguments.size());
  }
  std::vector<uint64_t> values;
  for (size_t i = 0; i < parameters.size(); ++i) {
    try {
      values.push_back(pack_argument(launch.arguments[i], parameters[i], regions));
    } catch (const Error& error) {
      reject({}, "argument {} of {}, '{}': {}", i + 1, kernel.label, launch.arguments[i].text, error.what());
    }
  }
  return values;
}

void check_launches(const Plan& plan, const std::function<const KernelInterface&(size_t)>& kernel,
                    const Target& target) {
  for (const Step& step : plan.steps) {
    const auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr) continue;
    with_location(step.where, [&] {
      pack_arguments(*launch, kernel(launch->kernel), {});
      check_launch(launch->geometry, kernel(launch->kernel).resources, target);
    });
  }
}

}  // namespace kiln
