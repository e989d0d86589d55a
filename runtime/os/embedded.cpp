#include "os/embedded.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/user_files.hpp"

namespace kiln {
namespace {

constexpr std::string_view embedded_root = "<kiln>/";

const EmbeddedFile* find_embedded(std::string_view path) {
  const auto files = embedded_files();
  return path.starts_with(embedded_root) ? find_named(files, path.substr(embedded_root.size())) : nullptr;
}

}  // namespace

std::string embedded_path(std::string_view relative) { return std::string(embedded_root).append(relative); }

std::vector<EmbeddedFile> embedded_under(std::string_view folder) {
  const std::string prefix = std::string(folder) + "/";
  std::vector<EmbeddedFile> found;
  for (const auto& [name, text] : embedded_files()) {
    if (name.starts_with(prefix)) found.push_back({name.substr(prefix.size()), text});
  }
  return found;
}

bool text_exists(const std::string& path, const Trust& trust) {
  return path.starts_with(embedded_root) ? find_embedded(path) != nullptr : input_exists(path, trust);
}

std::string read_text(const std::string& path, SizeLimit limit, const Trust& trust) {
  const auto check_size = [&](int64_t size) {
    if (size > limit.bytes) {
      reject({}, "'{}' is {}, which is more than {} allows", path, format_bytes(size), limit.flag);
    }
  };
  if (const EmbeddedFile* file = find_embedded(path)) {
    check_size(std::ssize(file->text));
    return std::string(file->text);
  }
  const InputFile file = open_input(path, trust);
  check_size(file.size());
  std::string text = decode_text(file.read(0, file.size()));
  if (text.find('\0') != std::string::npos) reject({}, "'{}' is not a text file: it holds a zero byte", path);
  return text;
}

}  // namespace kiln
