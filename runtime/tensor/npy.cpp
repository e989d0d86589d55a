#include "tensor/npy.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/tokens.hpp"
#include "os/files.hpp"
#include "os/user_files.hpp"
#include "tensor/formats.hpp"

namespace kiln {
namespace {

struct Header {
  DType dtype = DType::f32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  int64_t data_offset = 0;
};

/// The value of a key in the header, which is a Python dict.
std::string_view value_of(std::string_view dict, std::string_view key) {
  for (const std::string_view entry : split_arguments(dict)) {
    const size_t colon = entry.find(':');
    if (colon != std::string_view::npos && contains(entry.substr(0, colon), key)) return trim(entry.substr(colon + 1));
  }
  reject({}, "the .npy header has no '{}'", key);
}

Shape parse_shape(std::string_view tuple, const Limits& limits) {
  if (!tuple.starts_with('(') || !tuple.ends_with(')')) reject({}, "the .npy header's shape is not a tuple");
  std::vector<std::string_view> extents = split_arguments(tuple.substr(1, tuple.size() - 2));
  if (!extents.empty() && extents.back().empty()) extents.pop_back();
  check_rank(std::ssize(extents), limits);
  Shape shape;
  for (std::string_view extent : extents) {
    if (extent.ends_with('L')) extent.remove_suffix(1);
    shape.push_back(parse_integer(extent).value_or(-1));
    if (shape.back() < 0) reject({}, "the .npy header's shape has the extent '{}'", extent.substr(0, 40));
  }
  return shape;
}

/// `descr` is quoted, and starts with the byte order: '<f4'.
DType dtype_described(std::string_view descr) {
  // NumPy saves the bfloat16 of ml_dtypes and JAX as two bytes with no type.
  if (descr.size() == 5 && descr.substr(2, 2) == "V2") return DType::bf16;
  std::vector<std::string> known;
  for (const DTypeInfo& info : dtype_table()) {
    if (descr.size() == 5 && descr.substr(2, 2) == info.npy) return info.dtype;
    if (!info.npy.empty()) known.emplace_back(info.name);
  }
  reject({}, "the file's dtype is {}; save it as one of {}", descr.substr(0, 40), join(known));
}

Header read_header(const ByteStream& stream, const Limits& limits) {
  const auto take = [&](int64_t count) {
    std::string bytes(count, '\0');
    stream.read(bytes.data(), count);
    return bytes;
  };
  if (stream.size < 12 || take(npy_magic.size()) != npy_magic) {
    reject({}, "this is not a .npy file: write one with numpy.save");
  }
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) reject({}, "this is .npy version {}, and Kiln reads 1 to 3", version);
  const int64_t length_bytes = version == 1 ? 2 : 4;
  int64_t length = 0;
  stream.read(&length, length_bytes);
  if (length > 1 << 16) reject({}, "the .npy header claims to be {} long", format_bytes(length));

  const std::string text = take(length);
  std::string_view dict = trim(text);
  if (!dict.starts_with('{') || !dict.ends_with('}')) reject({}, "the .npy header is damaged");
  dict = dict.substr(1, dict.size() - 2);
  const std::string_view descr = value_of(dict, "descr");
  return {.dtype = dtype_described(descr),
          .big_endian = descr[1] == '>',
          .fortran_order = value_of(dict, "fortran_order") == "True",
          .shape = parse_shape(value_of(dict, "shape"), limits),
          .data_offset = 8 + length_bytes + length};
}

Array from_fortran_order(const Array& stored) {
  Array array(stored.dtype, stored.shape);
  const Shape reversed(stored.shape.rbegin(), stored.shape.rend());
  const Shape strides = dense_strides(reversed);
  for_each_chunk(array.count(), [&](int64_t first, int64_t length) {
    for (int64_t i = first; i < first + length; ++i) {
      int64_t source = 0;
      int64_t rest = i;
      for (size_t axis = 0; axis < reversed.size(); rest /= reversed[axis++])
        source += rest % reversed[axis] * strides[axis];
      std::memcpy(array.data(i), stored.data(source), size_of(array.dtype));
    }
  });
  return array;
}

}  // namespace

Array read_npy_stream(const ByteStream& stream, const Limits& limits) {
  const Header header = read_header(stream, limits);
  const int64_t bytes = byte_count(header.dtype, header.shape);
  if (bytes != stream.size - header.data_offset) {
    reject({}, "the header promises {} bytes for shape {}, and {} follow it", bytes, to_string(header.shape),
           stream.size - header.data_offset);
  }
  check_room(header.fortran_order && bytes < INT64_MAX / 2 ? 2 * bytes : bytes, limits);
  Array array(header.dtype, header.shape);
  stream.read(array.data(), bytes);
  const int64_t swapped = header.big_endian ? array.count() : 0;
  for (int64_t i = 0; i < swapped; ++i) std::reverse(array.data(i), array.data(i + 1));
  return header.fortran_order ? from_fortran_order(array) : array;
}

Array read_npy(const std::string& path, const Limits& limits) {
  const InputFile file = open_input(path, limits.trust);
  int64_t offset = 0;
  const auto read = [&](void* to, int64_t count) { file.read(std::exchange(offset, offset + count), count, to); };
  return with_location({path}, [&] { return read_npy_stream({file.size(), read}, limits); });
}

void write_npy(const std::string& path, const Array& array) {
  const Array stored = array.as(info_of(array.dtype).npy.empty() ? DType::f32 : array.dtype);
  const std::string list = to_string(stored.shape);
  std::string dict = kiln::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                  size_of(stored.dtype) == 1 ? '|' : '<', info_of(stored.dtype).npy,
                                  list.substr(1, list.size() - 2), stored.shape.size() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes.
  dict.append(63 - (10 + dict.size()) % 64, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dict.size() & 255), static_cast<char>(dict.size() >> 8)};
  write_file(path, {npy_magic,
                    version_and_length,
                    dict,
                    {reinterpret_cast<const char*>(stored.data()), static_cast<size_t>(stored.bytes())}});
}

}  // namespace kiln
