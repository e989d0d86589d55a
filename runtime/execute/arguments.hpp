#pragma once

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

/// A launch's arguments as the kernel's parameters take them, each in the low bytes of one value. Fails on a wrong
/// count, a pointer to the wrong type, or a number that does not fit. With no regions, it only checks.
std::vector<uint64_t> pack_arguments(const Launch& launch, const KernelInterface& kernel, Regions regions);

/// One number, under the same rules.
uint64_t pack_number(const Value& value, const Parameter& parameter);

/// Checks the arguments and the limits of each of a plan's launches. `kernel` gives that of each of its kernels.
void check_launches(const Plan& plan, const std::function<const KernelInterface&(size_t)>& kernel,
                    const Target& target);

}  // namespace kiln
