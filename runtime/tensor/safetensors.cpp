// safetensors: the header's length in 8 bytes, a JSON header that places each tensor, and then their bytes.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/formats.hpp"

namespace kiln {
namespace {

constexpr int64_t length_bytes = 8;
constexpr int64_t most_header_bytes = 100'000'000;  // the format's own limit

DType dtype_coded(const std::string& code) {
  std::vector<std::string> known;
  for (const DTypeInfo& info : dtype_table()) {
    if (code == info.safetensors) return info.dtype;
    known.emplace_back(info.safetensors);
  }
  reject({}, "its dtype is {}; Kiln reads {}", code.substr(0, 40), join(known));
}

int64_t header_length(const InputFile& file) {
  int64_t length = 0;
  file.read(0, length_bytes, &length);
  return length;
}

/// The result may be of any depth. Parsing and destroying it do not recurse, but copying or comparing it would.
nlohmann::json read_index(const InputFile& file, const Limits& limits) {
  // At worst, each byte opens a list.
  check_room(96 * std::min(header_length(file), file.size()), limits);
  auto index = nlohmann::json::parse(file.read(length_bytes, header_length(file)), nullptr, false);
  if (!index.is_object()) reject({}, "the safetensors header is not valid JSON");
  index.erase("__metadata__");
  return index;
}

std::vector<int64_t> counts_under(const nlohmann::json& entry, const char* key) {
  const auto is_count = [](const nlohmann::json& item) {
    return item.is_number_unsigned() && item.get<int64_t>() >= 0;
  };
  if (!entry.contains(key) || !entry[key].is_array() || !std::ranges::all_of(entry[key], is_count)) {
    reject({}, "its '{}' is not a list of counts", key);
  }
  return entry[key];
}

}  // namespace

bool is_safetensors(const InputFile& file) {
  return file.size() > length_bytes && header_length(file) > 0 && header_length(file) <= most_header_bytes &&
         file.read(length_bytes, 1) == "{";
}

std::vector<std::string> list_safetensors(const InputFile& file, const Limits& limits) {
  const nlohmann::json index = read_index(file, limits);
  std::vector<std::string> members;
  for (const auto& item : index.items()) members.push_back(item.key());
  return members;
}

Array read_safetensors(const InputFile& file, const std::string& member, const Limits& limits) {
  nlohmann::json index = read_index(file, limits);
  const nlohmann::json& entry = index[member];
  return with_error_prefix(kiln::format("in '{}': ", member), [&] {
    const DType dtype = dtype_coded(entry.contains("dtype") && entry["dtype"].is_string() ? entry["dtype"] : "missing");
    const Shape shape = counts_under(entry, "shape");
    check_rank(std::ssize(shape), limits);
    const int64_t bytes = byte_count(dtype, shape);
    const std::vector<int64_t> span = counts_under(entry, "data_offsets");
    if (span.size() != 2 || span[1] - span[0] != bytes) {
      reject({}, "its 'data_offsets' do not span the {} bytes of shape {}", bytes, to_string(shape));
    }
    const int64_t data = length_bytes + header_length(file);
    if (span[1] > file.size() - data) {
      reject({}, "it ends at byte {} of the data, and the file is cut short at {}", span[1], file.size() - data);
    }
    check_room(bytes, limits);
    Array array(dtype, shape);
    file.read(data + span[0], bytes, array.data());
    return array;
  });
}

}  // namespace kiln
