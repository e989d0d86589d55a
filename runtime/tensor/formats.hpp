// What the readers of the file formats share. Their errors have no place: `read_tensor_file` adds the file's.
#pragma once

#include "base/limits.hpp"
#include "os/files.hpp"
#include "tensor/tensor_file.hpp"

namespace kiln {

/// Bytes that can be read once, in order: a file, or a member of an archive.
struct ByteStream {
  int64_t size = 0;
  std::function<void(void* to, int64_t count)> read;
};

inline constexpr std::string_view npy_magic = "\x93NUMPY";

Array read_npy_stream(const ByteStream& stream, const Limits& limits);

std::vector<std::string> list_npz(const InputFile& file);
Array read_npz(const InputFile& file, const std::string& member, const Limits& limits);

bool is_safetensors(const InputFile& file);
std::vector<std::string> list_safetensors(const InputFile& file, const Limits& limits);
Array read_safetensors(const InputFile& file, const std::string& member, const Limits& limits);

/// Rows of numbers, as f64; or as i64 or u64 if they are integers that f64 might round.
TensorFile read_table(const InputFile& file, const WantedTensor& wanted, const Limits& limits);

/// These fail, naming the flag, before anything is allocated.
void check_rank(int64_t rank, const Limits& limits);
void check_room(int64_t bytes, const Limits& limits);

}  // namespace kiln
