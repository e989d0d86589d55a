#pragma once

#include <cstring>
#include "device/device.hpp"
#include "source/signature.hpp"

namespace kiln {

/// What a launch of a kernel is checked against.
struct KernelInterface {
  explicit KernelInterface(const BuiltKernel& built)
      : label(built.label), resources(built.binary.resources), parameters(parse_signature(built.binary.signature)) {}

  /// "k takes 2 arguments (float*, int)".
  [[nodiscard]] std::string describe() const;

  std::string label;
  Resources resources;
  std::vector<Parameter> parameters;
};

/// A place in a launch's arguments that holds an address in a tensor.
struct AddressSlot {
  size_t offset;
  size_t tensor;
  int64_t tensor_offset;  ///< in bytes
};

/// A launch's arguments as the kernel takes them, but for the addresses, which are filled in when tensors are bound.
struct PackedArguments {
  std::vector<std::byte> bytes;
  std::vector<AddressSlot> addresses;
};

/// Fails on a wrong count, a pointer to the wrong type, or a number that does not fit.
PackedArguments pack_arguments(const Launch& launch, const KernelInterface& kernel);

/// One number under the same rules, in the low bytes of the result.
uint64_t pack_number(const Value& value, const Parameter& parameter);

inline void put_word(std::span<std::byte> arguments, size_t offset, uint64_t word) {
  std::memcpy(&arguments[offset], &word, sizeof word);
}

/// Checks the arguments and the limits of each of a plan's launches. `kernel` gives that of each of its kernels.
void check_launches(const Plan& plan, const std::function<const KernelInterface&(size_t)>& kernel,
                    const Target& target);

}  // namespace kiln
