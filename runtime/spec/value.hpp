#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

#include "tensor/dtype.hpp"
#include "tensor/shape.hpp"

namespace kiln {

/// What an expression evaluates to.
using Value = std::variant<int64_t, double, DType>;

/// These fail on a value of the wrong kind. A floating value that is whole counts as an integer.
int64_t to_integer(const Value& value);
double to_number(const Value& value);

/// The value as C++ source: `128`, `0.5`, `float`.
std::string to_source(const Value& value);

enum class Role { input, output, temp };

/// A dense, row-major tensor, without its memory.
struct Tensor {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  Role role = Role::temp;

  [[nodiscard]] int64_t count() const { return element_count(shape); }
  [[nodiscard]] int64_t bytes() const { return byte_count(dtype, shape); }
};

/// What the names in an expression stand for.
struct Scope {
  std::map<std::string, Value, std::less<>> values;
  std::vector<Tensor> tensors;
};

}  // namespace kiln
