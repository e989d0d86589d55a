// Tensors as people save them: .npy, .npz, safetensors, and rows of numbers in text. The content decides the format.
#pragma once

#include "base/limits.hpp"
#include "tensor/array.hpp"

namespace kiln {

struct TensorFile {
  Array array;
  std::string path;
  bool is_typed = true;               ///< false for text, whose numbers have no width of their own
  std::vector<std::string> notes;     ///< what was assumed
  std::vector<std::string> warnings;  ///< what was assumed, and may well be wrong
};

/// What a file is read for.
struct WantedTensor {
  std::string name;  ///< the member to take from an archive of several
  /// Those of its shape that are known. Text holds a matrix, which gains or loses axes of extent 1 to suit the rank.
  std::vector<std::optional<int64_t>> extents{std::nullopt, std::nullopt};
};

/// `reference` is a path, or `PATH:MEMBER`.
TensorFile read_tensor_file(const std::string& reference, const WantedTensor& wanted, const Limits& limits);

/// The file that such a reference is to.
std::string tensor_file_path(const std::string& reference, const Trust& trust = {});

/// The names in an .npz or safetensors file; none for a format that holds one nameless tensor.
std::vector<std::string> list_tensor_file(const std::string& path, const Limits& limits);

}  // namespace kiln
