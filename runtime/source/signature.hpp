#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/dtype.hpp"

namespace kiln {

/// A C++ arithmetic type, or a vector of one.
struct NumberType {
  DType dtype;
  int lanes = 1;
  bool is_plain_char = false;  ///< which stands for any byte

  /// Whether a pointer to it may be given a tensor of this dtype.
  [[nodiscard]] bool is_element_of(DType tensor) const;
  [[nodiscard]] int alignment() const;
};

/// A launch's arguments are one run of bytes, in which each parameter starts at a multiple of this.
inline constexpr size_t parameter_alignment = 8;

struct Parameter {
  std::string spelling;
  bool is_pointer = false;
  bool points_to_void = false;
  bool points_to_const = false;
  std::optional<NumberType> number;    ///< its type, or the one that it points to
  size_t offset = 0;                   ///< in the arguments' bytes
  size_t bytes = parameter_alignment;  ///< with its padding
};

/// Reads a Binary's signature.
std::vector<Parameter> parse_signature(std::string_view signature);

inline size_t argument_bytes(const std::vector<Parameter>& parameters) {
  return parameters.empty() ? 0 : parameters.back().offset + parameters.back().bytes;
}

}  // namespace kiln
