#include "execute/arguments.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

void check_tensor(const Argument& argument, const View& view, const Parameter& parameter) {
  if (!parameter.is_pointer) {
    reject(
        {}, "it is a tensor, and the kernel takes {}{}", parameter.spelling,
        contains(parameter.spelling, "CUtensorMap") ? "; write {tensor_map: " + argument.text + ", box: [...]}" : "");
  }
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

bool is_tensor_map(const ArgumentBytes& given) {
  return given.bytes.size() == tensor_map_bytes && given.addresses.size() == 1 && given.addresses[0].map;
}

/// Writes one argument, or a part of one, at its place among some bytes.
struct ArgumentWriter {
  const KernelInterface& kernel;
  const Argument& argument;
  const Parameter& type;
  std::string path;  ///< as among the kernel's members
  PackedArguments& packed;
  size_t offset;

  void write() const { std::visit(*this, argument.value); }

  void operator()(Argument::Null) const {
    if (!type.is_pointer) reject({}, "it is null, and the kernel takes {}", type.spelling);
  }

  void operator()(const Value& value) const {
    const uint64_t bits = pack_number(value, type);
    std::memcpy(&packed.bytes[offset], &bits, type.size);
  }

  void operator()(const View& view) const {
    check_tensor(argument, view, type);
    packed.addresses.push_back({offset, view.tensor, view.byte_offset()});
  }

  void operator()(const Argument::List& list) const {
    if (type.is_pointer) return write_table(list.items);
    const bool is_vector = type.number && type.is_struct;
    if (!is_vector && !type.element) {
      reject({}, "it is a list, and the kernel takes {}{}", type.spelling,
             type.is_struct ? "; name the members, as in {n: N}" : "");
    }
    const size_t extent = is_vector ? type.number->lanes : type.extent;
    if (list.items.size() != extent) {
      reject({}, "it has {}, and {} has {}", count_of(std::ssize(list.items), "value"), type.spelling, extent);
    }
    const Parameter element = is_vector ? parse_signature(cuda_name(type.number->dtype)).at(0) : *type.element;
    write_items(list.items, element, element.size, packed, offset);
  }

  void operator()(const Argument::Members& members) const {
    if (type.is_pointer) return write_table({&argument, 1});
    if (type.element) reject({}, "it is a struct, and the kernel takes {}", type.spelling);
    for (size_t i = 0; i < members.names.size(); ++i) {
      const std::string inner = path + "." + members.names[i];
      const Parameter& member = kernel.members.at(inner).type;
      with_error_prefix(kiln::format("its member '{}': ", members.names[i]), [&] {
        ArgumentWriter{kernel, members.values[i], member, inner, packed, offset + member.offset}.write();
      });
    }
  }

  void operator()(const ArgumentBytes& given) const {
    if (type.is_pointer && is_tensor_map(given)) return write_table({&argument, 1});
    if (given.bytes.size() != size_for(argument, type)) {
      reject({}, "it {}, and the kernel takes {}, which has {} bytes",
             is_tensor_map(given) ? "is a tensor map" : kiln::format("has {} bytes", given.bytes.size()), type.spelling,
             type.size);
    }
    std::ranges::copy(given.bytes, packed.bytes.begin() + static_cast<ptrdiff_t>(offset));
    for (const AddressSlot& slot : given.addresses) {
      if (slot.map) check_tensor_map(*slot.map, slot.tensor_offset);
      packed.addresses.emplace_back(slot).offset += offset;
    }
  }

  /// The size of a struct that is only pointed to is known from what is given for it. It is 0 if nothing tells.
  [[nodiscard]] size_t size_for(const Argument& given, const Parameter& wanted) const {
    if (wanted.size > 0) return wanted.size;
    if (const auto* members = std::get_if<Argument::Members>(&given.value); members && !members->names.empty()) {
      return kernel.members.at(path + "." + members->names[0]).struct_size;
    }
    const auto* bytes = std::get_if<ArgumentBytes>(&given.value);
    return bytes != nullptr ? bytes->bytes.size() : 0;
  }

  void write_table(std::span<const Argument> items) const {
    if (items.empty()) return;
    const size_t size = type.element ? size_for(items[0], *type.element) : 0;
    const auto has_other_size = [&](const Argument& item) { return size_for(item, *type.element) != size; };
    if (size == 0 || std::ranges::any_of(items, has_other_size)) {
      reject({}, "the kernel takes {}, which cannot point to a table of these", type.spelling);
    }
    PackedArguments contents{{std::vector<std::byte>(size * items.size())}};
    write_items(items, *type.element, size, contents, 0);
    packed.tables.push_back({offset, std::move(contents)});
  }

  void write_items(std::span<const Argument> items, const Parameter& element, size_t size, PackedArguments& into,
                   size_t start) const {
    for (size_t i = 0; i < items.size(); ++i) {
      with_error_prefix(kiln::format("its item {}: ", i),
                        [&] { ArgumentWriter{kernel, items[i], element, path, into, start + i * size}.write(); });
    }
  }
};

bool has_tensor_map(const PackedArguments& packed) {
  return std::ranges::any_of(packed.addresses, [](const AddressSlot& slot) { return slot.map.has_value(); }) ||
         std::ranges::any_of(packed.tables, has_tensor_map, &ArgumentTable::contents);
}

}  // namespace

uint64_t pack_number(const Value& value, const Parameter& parameter) {
  if (parameter.is_pointer || !parameter.number || parameter.number->lanes > 1) {
    reject({}, "it is a number, and the kernel takes {}", parameter.spelling);
  }
  const DType dtype = parameter.number->dtype;
  const bool floating = is_floating(dtype);
  if (const auto* whole = std::get_if<int64_t>(&value); whole != nullptr && !floating && fits(*whole, dtype))
    return *whole;
  if (const auto* large = std::get_if<LargeUnsigned>(&value); large != nullptr && dtype == DType::u64)
    return large->value;
  const double number = to_number(value);
  if (!holds(dtype, number)) {
    reject({}, "it is {}, which does not fit {}", to_source(value), parameter.spelling);
  }
  uint64_t bits = 0;
  encode(dtype, &number, 1, &bits);
  return bits;
}

KernelInterface::KernelInterface(const BuiltKernel& built)
    : label(built.label), resources(built.binary.resources), parameters(parse_signature(built.binary.signature)) {
  for (const auto& [path, description] : built.binary.members) members.emplace(path, parse_member(description));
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
  PackedArguments packed{{std::vector<std::byte>(argument_bytes(parameters))}};
  for (size_t i = 0; i < parameters.size(); ++i) {
    try {
      ArgumentWriter{kernel, launch.arguments[i], parameters[i], std::to_string(i), packed, parameters[i].offset}
          .write();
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
      if (has_tensor_map(pack_arguments(*launch, kernel(launch->kernel))) && target.arch < 90) {
        fail(Status::unsupported, {}, "tensor maps need sm_90 or later, and this is {}", target.arch_name);
      }
      check_launch(launch->geometry, kernel(launch->kernel).resources, target);
    });
  }
}

}  // namespace kiln
