#include "os/user_files.hpp"

#include <filesystem>

#include "base/error.hpp"

namespace kiln {

std::string sent_name(const std::string& path) { return std::filesystem::path(path).lexically_normal(); }

bool input_exists(const std::string& path, const Trust& trust) {
  return trust.files ? trust.files->contains(sent_name(path)) : file_exists(path);
}

InputFile open_input(const std::string& path, const Trust& trust) {
  if (!trust.files) return InputFile(path);
  const auto found = trust.files->find(sent_name(path));
  if (found == trust.files->end()) reject({}, "cannot read '{}': it is not among the request's files", path);
  return {path, memory_file(found->second)};
}

std::string input_identity(const std::string& path, const Trust& trust) {
  return trust.files ? sent_name(path) : real_path(path);
}

}  // namespace kiln
