#pragma once

#include <cstring>
#include "device/device.hpp"
#include "source/signature.hpp"

namespace kiln {

/// What a launch of a kernel is checked against.
struct KernelInterface {
  explicit KernelInterface(const BuiltKernel& built);

  /// "k takes 2 arguments (float*, int)".
  [[nodiscard]] std::string describe() const;

  std::string label;
  Resources resources;
  std::vector<Parameter> parameters;
  std::map<std::string, Member> members;  ///< by path, as in its source
};

struct ArgumentTable;

/// A launch's arguments as the kernel takes them, but for the addresses, which are filled in when tensors are bound.
struct PackedArguments : ArgumentBytes {
  std::vector<ArgumentTable> tables;
};

/// Values that the kernel reads from device memory, through the pointer at `offset`.
struct ArgumentTable {
  size_t offset;
  PackedArguments contents;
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
