#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

#include "tensor/dtype.hpp"
#include "tensor/shape.hpp"

namespace kiln {

/// An integer from 2^63 up, such as a hash's multiplier. It can be passed on, but not computed with.
struct LargeUnsigned {
  uint64_t value = 0;

  bool operator==(const LargeUnsigned&) const = default;

  KILN_FIELDS(value)
};

/// What an expression evaluates to.
using Value = std::variant<int64_t, double, DType, LargeUnsigned>;

/// These fail on a value of the wrong kind. A floating value that is whole counts as an integer.
int64_t to_integer(const Value& value);
double to_number(const Value& value);

/// Infinity, for the names `inf`, `.inf` and `INFINITY`.
std::optional<double> named_number(std::string_view name);

/// The value as C++ source: `128`, `0.5`, `float`.
std::string to_source(const Value& value);

enum class Role { input, output, temp };

/// A tensor, without its memory.
struct Tensor {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  Role role = Role::temp;
  Shape strides;  ///< in elements; empty if it is dense and row-major

  [[nodiscard]] int64_t count() const { return element_count(shape); }
  /// From its first element to its last, with any gaps.
  [[nodiscard]] int64_t bytes() const;
  [[nodiscard]] Shape all_strides() const { return strides.empty() ? dense_strides(shape) : strides; }
};

/// What the names in an expression stand for.
struct Scope {
  std::map<std::string, Value, std::less<>> values;
  std::vector<Tensor> tensors;
};

}  // namespace kiln
