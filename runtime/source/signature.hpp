#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensor/dtype.hpp"

namespace kiln {

/// A C++ arithmetic type, or a vector of one.
struct NumberType {
  enum class Kind { signed_integer, unsigned_integer, character, boolean, floating };

  Kind kind;
  int bytes;
  std::optional<DType> dtype;  ///< the tensors that it can be an element of
  int lanes = 1;

  [[nodiscard]] bool is_element_of(DType tensor) const;
  [[nodiscard]] int alignment() const;
};

struct Parameter {
  std::string spelling;
  bool is_pointer = false;
  bool points_to_void = false;
  bool points_to_const = false;
  std::optional<NumberType> number;  ///< its type, or the one that it points to
};

/// Reads a Binary's signature.
std::vector<Parameter> parse_signature(std::string_view signature);

}  // namespace kiln
