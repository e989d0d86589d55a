// What a launcher's process and Kiln say to each other.
//
// A message is its length in 8 bytes, then one value. A value is its kind and a number, in 8 bytes each. For text and
// for a tensor, that many bytes follow. For a list, options and a slice, that many values follow.
//
// The launcher sends a list: the name of a call, its return addresses, and the arguments. Kiln sends the result.
#pragma once

#include <stdint.h>

namespace kiln_launcher {

/// Raise it with any change that a runner in an older bundle could not follow.
inline constexpr int protocol_version = 1;

enum class Kind : int64_t { none, integer, real, boolean, text, tensor, list, options, slice };

inline constexpr int most_axes = 16;

/// Kiln sends all of this, and the launcher sends back just the handle.
struct TensorInfo {
  int64_t handle;
  int64_t scalar_type;
  int64_t on_cpu;
  uint64_t storage;  ///< the address of its first byte
  int64_t storage_bytes;
  int64_t offset;
  int64_t rank;
  int64_t sizes[most_axes];
  int64_t strides[most_axes];
};

/// Device memory has made-up addresses. No process can read them, and as numbers they are NaN or far below zero.
inline constexpr uint64_t first_address = 0xffff'9000'0000'0000;
inline constexpr uint64_t last_address = 0xffff'f000'0000'0000;

constexpr bool is_device_address(uint64_t address) { return address >= first_address && address < last_address; }

/// An encoded tensor map starts with this, and then has its number.
inline constexpr uint64_t tensor_map_mark = 0xffff'8a4d'5f6e'6c69;

}  // namespace kiln_launcher
