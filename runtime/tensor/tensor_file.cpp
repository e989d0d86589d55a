#include "tensor/tensor_file.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/memory.hpp"
#include "os/user_files.hpp"
#include "tensor/formats.hpp"
#include "tensor/npy.hpp"

namespace kiln {
namespace {

enum class Format { npy, npz, safetensors, text };

struct Foreign {
  std::string_view start;
  std::string_view name;
};

constexpr std::array<Foreign, 5> foreign_formats{{
    {"\x89HDF", "an HDF5 file"},
    {"MATLAB", "a MATLAB file"},
    {"\x1f\x8b", "compressed with gzip"},
    {"\x80", "a Python pickle"},
    {"version https://git-lfs", "a Git LFS pointer, and not the file that it stands for"},
}};

Format format_of(const InputFile& file, const std::string& path) {
  const std::string start = file.read(0, std::min<int64_t>(file.size(), 32));
  if (start.starts_with(npy_magic)) return Format::npy;
  if (is_safetensors(file)) return Format::safetensors;
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return Format::npz;
  for (const auto& [sign, name] : foreign_formats) {
    if (start.starts_with(sign)) reject({}, "this is {}; Kiln reads .npy, .npz, safetensors, CSV and TSV", name);
  }
  if (path.ends_with(".npy")) reject({}, "this is not a .npy file: write one with numpy.save");
  if (path.ends_with(".npz")) reject({}, "this is not an .npz file: write one with numpy.savez");
  if (path.ends_with(".safetensors")) reject({}, "this is not a safetensors file");
  return Format::text;
}

std::string choose_member(const std::vector<std::string>& members, const std::string& named,
                          const std::string& wanted) {
  const std::string& name = named.empty() ? wanted : named;
  if (std::ranges::count(members, name) > 0) return name;
  if (named.empty() && members.size() == 1) return members[0];
  reject({}, "the file has no tensor '{}'{}{}", name, suggestion(name, members),
         named.empty() && !members.empty() ? " (write FILE:NAME to take one)" : "");
}

}  // namespace

void check_rank(int64_t rank, const Limits& limits) {
  if (rank > limits.rank) reject({}, "the file has more than {} axes (--max-rank)", limits.rank);
}

void check_room(int64_t bytes, const Limits& limits) {
  if (static_cast<double>(bytes) <= static_cast<double>(available_memory()) * limits.memory_percent / 100) return;
  reject({}, "the file needs {}, over {}% of free memory (--max-memory-percent)", format_bytes(bytes),
         limits.memory_percent);
}

std::vector<std::string> list_tensor_file(const std::string& path, const Limits& limits) {
  const InputFile file = open_input(path, limits.trust);
  return with_location({path}, [&] {
    const Format format = format_of(file, path);
    if (format == Format::npz) return list_npz(file);
    return format == Format::safetensors ? list_safetensors(file, limits) : std::vector<std::string>{};
  });
}

std::string tensor_file_path(const std::string& reference, const Trust& trust) {
  // A colon may be part of either name, so the file is the longest start that exists.
  size_t end = reference.size();
  while (end != std::string::npos && end > 0 && !input_exists(reference.substr(0, end), trust))
    end = reference.rfind(':', end - 1);
  return end > 0 ? reference.substr(0, end) : reference;
}

TensorFile read_tensor_file(const std::string& reference, const WantedTensor& wanted, const Limits& limits) {
  const std::string path = tensor_file_path(reference, limits.trust);
  const bool has_member = path != reference;
  const std::string member = has_member ? reference.substr(path.size() + 1) : "";

  const InputFile file = open_input(path, limits.trust);
  return with_location({path}, [&]() -> TensorFile {
    const Format format = format_of(file, path);
    if (format == Format::npz)
      return {read_npz(file, choose_member(list_npz(file), member, wanted.name), limits), path};
    if (format == Format::safetensors) {
      return {read_safetensors(file, choose_member(list_safetensors(file, limits), member, wanted.name), limits), path};
    }
    if (has_member) reject({}, "the file holds one tensor, with no name; leave out ':{}'", member);
    if (format == Format::npy) return {read_npy(path, limits), path};
    TensorFile table = read_table(file, wanted, limits);
    table.path = path;
    return table;
  });
}

}  // namespace kiln
