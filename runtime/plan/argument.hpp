// What a launch passes to its kernel. In the end an argument is bytes, and the places in them that lead to a tensor.
#pragma once

#include <optional>
#include <variant>

#include "plan/tensor_map.hpp"
#include "spec/value.hpp"

namespace kiln {

/// A place in some bytes that is filled in when tensors are bound.
struct AddressSlot {
  size_t offset = 0;
  size_t tensor = 0;
  int64_t tensor_offset = 0;     ///< in bytes
  std::optional<TensorMap> map;  ///< if set, the place holds this map of the address, and not the address itself
};

/// A value as a kernel takes it, but for the addresses.
struct ArgumentBytes {
  std::vector<std::byte> bytes;
  std::vector<AddressSlot> addresses;
};

struct Argument {
  struct Null {};
  /// For a vector, an array, or a pointer to a table that Kiln keeps on the device.
  struct List {
    std::vector<Argument> items;
  };
  /// For a struct. The kernel's source lists each of these among its `members`.
  struct Members {
    std::vector<std::string> names;
    std::vector<Argument> values;
  };

  std::string text;  ///< as written, for messages
  /// Of ArgumentBytes only the size can be checked against the parameter.
  std::variant<Null, Value, View, List, Members, ArgumentBytes> value;
  bool reinterpret = false;
};

/// A CUtensorMap whose first element is `tensor_offset` bytes into a tensor.
inline ArgumentBytes tensor_map_argument(size_t tensor, int64_t tensor_offset, TensorMap map) {
  return {std::vector<std::byte>(tensor_map_bytes), {{0, tensor, tensor_offset, std::move(map)}}};
}

}  // namespace kiln
