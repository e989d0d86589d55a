#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/handle.hpp"

namespace kiln {

using Descriptor = Handle<int>;

/// Owns `fd`, or nothing if it is negative.
Descriptor own_descriptor(int fd);

/// A file with these bytes, which has no name and is on no disk.
Descriptor memory_file(std::string_view bytes);

/// False, with `errno` set, if not all could be written.
bool write_all(int fd, std::string_view bytes);

/// A regular file, open for reading. Anything else is refused, since reading a pipe or a device may never end.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  /// `path` is only for messages.
  InputFile(std::string path, Descriptor fd);

  /// For a library that opens files by name.
  [[nodiscard]] std::string own_path() const;
  [[nodiscard]] int64_t size() const { return size_; }
  void read(int64_t offset, int64_t count, void* to) const;
  [[nodiscard]] std::string read(int64_t offset, int64_t count) const;

 private:
  void require(int64_t offset, int64_t count) const;

  std::string path_;
  Descriptor fd_;
  int64_t size_ = 0;
};

std::string read_file(const std::string& path);

/// Writes beside `path` and renames into place, so that a reader sees the whole file or none. Makes missing folders.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

/// Whether something other than a folder is at `path`.
bool file_exists(const std::string& path);
bool same_file(const std::string& a, const std::string& b);

/// `name` as seen from `folder`, with "." and ".." worked out.
std::string path_in(const std::string& folder, const std::string& name);
/// The path with its links followed; unchanged if it does not exist.
std::string real_path(const std::string& path);
std::string folder_of(const std::string& path);
std::string base_name(const std::string& path);

/// The names in a folder, sorted; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& folder);

/// A private temporary folder, removed with its contents.
class ScratchFolder {
 public:
  ScratchFolder();

  [[nodiscard]] std::string path() const { return folder_.get(); }
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_in(path(), name); }

 private:
  Handle<std::string> folder_;
};

/// An environment variable that is set and not empty.
std::optional<std::string> environment(const char* name);

}  // namespace kiln
