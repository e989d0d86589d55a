#pragma once

#include <memory>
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
  int most_alignment = 16;

  /// Whether a pointer to it may be given a tensor of this dtype.
  [[nodiscard]] bool is_element_of(DType tensor) const;
  [[nodiscard]] int alignment() const;
};

/// A launch's arguments are one run of bytes, in which each parameter starts at a multiple of this.
inline constexpr size_t parameter_alignment = 8;

/// The type of a kernel's parameter, or of a part of one.
struct Parameter {
  std::string spelling;
  bool is_pointer = false;
  bool points_to_void = false;
  bool points_to_const = false;
  bool is_enum = false;
  bool is_struct = false;  ///< or a union or a vector
  /// Its type, or the one that it points to. An enum and a struct of one number count as that number.
  std::optional<NumberType> number;
  std::shared_ptr<const Parameter> element;  ///< of an array, or what it points to
  size_t extent = 0;                         ///< of an array
  size_t size = 0;                           ///< 0 for a struct that is only pointed to
  size_t alignment = 0;                      ///< of a struct
  size_t offset = 0;                         ///< in the arguments' bytes, or in the struct that it is a member of
  size_t bytes = parameter_alignment;        ///< with its padding among the arguments
};

/// Reads a Binary's signature.
std::vector<Parameter> parse_signature(std::string_view signature);

struct Member {
  Parameter type;
  size_t struct_size = 0;
};

/// Reads one of a Binary's members.
Member parse_member(std::string_view description);

inline size_t argument_bytes(const std::vector<Parameter>& parameters) {
  return parameters.empty() ? 0 : parameters.back().offset + parameters.back().bytes;
}

}  // namespace kiln
