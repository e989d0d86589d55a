#include "execute/arguments.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

void check_tensor(const Argument& argument, const View& view, const Parameter& parameter) {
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
}

bool fits(int64_t value, DType dtype) {
  if (!exceeds_double(dtype)) return holds(dtype, static_cast<double>(value));
  return value >= 0 || info_of(dtype).kind == NumberKind::signed_integer;
}

void pack_argument(const Argument& argument, const Parameter& parameter, PackedArguments& packed) {
  if (const auto* view = std::get_if<View>(&argument.value)) {
    check_tensor(argument, *view, parameter);
    packed.addresses.push_back({parameter.offset, view->tensor, view->byte_offset()});
  } else if (const auto* value = std::get_if<Value>(&argument.value)) {
    put_word(packed.bytes, parameter.offset, pack_number(*value, parameter));
  } else if (!parameter.is_pointer) {
    reject({}, "it is null, and the kernel takes {}", parameter.spelling);
  }
}

}  // namespace

uint64_t pack_number(const Value& value, const Parameter& parameter) {
  if (parameter.is_pointer) reject({}, "it is a number, and the kernel takes {}", parameter.spelling);
  if (!parameter.number || parameter.number->lanes > 1) {
    reject({}, "the kernel takes {}, and only numbers and pointers can be passed", parameter.spelling);
  }
  const DType dtype = parameter.number->dtype;
  const bool floating = is_floating(dtype);
  if (const auto* whole = std::get_if<int64_t>(&value); whole != nullptr && !floating && fits(*whole, dtype))
    return *whole;
  const double number = to_number(value);
  if (!holds(dtype, number)) {
    reject({}, "it is {}, which does not fit {}", to_source(value), parameter.spelling);
  }
  uint64_t bits = 0;
  encode(dtype, &number, 1, &bits);
  return bits;
}

std::string KernelInterface::describe() const {
  std::vector<std::string> spellings;
  for (const Parameter& parameter : parameters) spellings.push_back(parameter.spelling);
  return kiln::format("{} takes {} ({})", label, count_of(std::ssize(parameters), "argument"), join(spellings));
}

PackedArguments pack_arguments(const Launch& launch, const KernelInterface& kernel) {
  const std::vector<Parameter>& parameters = kernel.parameters;
  if (parameters.size() != launch.arguments.size()) {
    reject({}, "{}, and 'args' has {}", kernel.describe(), launch.arguments.size());
  }
  PackedArguments packed{std::vector<std::byte>(argument_bytes(parameters))};
  for (size_t i = 0; i < parameters.size(); ++i) {
    try {
      pack_argument(launch.arguments[i], parameters[i], packed);
    } catch (const Error& error) {
      reject({}, "argument {} of {}, '{}': {}", i + 1, kernel.label, launch.arguments[i].text, error.what());
    }
  }
  return packed;
}

void check_launches(const Plan& plan, const std::function<const KernelInterface&(size_t)>& kernel,
                    const Target& target) {
  for (const Step& step : plan.steps) {
    const auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr) continue;
    with_location(step.where, [&] {
      pack_arguments(*launch, kernel(launch->kernel));
      check_launch(launch->geometry, kernel(launch->kernel).resources, target);
    });
  }
}

}  // namespace kiln
