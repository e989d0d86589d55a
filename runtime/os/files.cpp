#include "os/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "base/error.hpp"

namespace kiln {

namespace fs = std::filesystem;

Descriptor own_descriptor(int fd) {
  if (fd < 0) return {};
  return {fd, close};
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

Descriptor memory_file(std::string_view bytes) {
  Descriptor file = own_descriptor(memfd_create("kiln", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), bytes)) {
    fail(Status::environment_error, {}, "cannot hold a file in memory: {}", system_message());
  }
  return file;
}

InputFile::InputFile(const std::string& path)
    : InputFile(path, own_descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) {}

InputFile::InputFile(std::string path, Descriptor fd) : path_(std::move(path)), fd_(std::move(fd)) {
  struct stat status{};
  if (!fd_ || fstat(fd_.get(), &status) != 0) reject({}, "cannot read '{}': {}", path_, system_message());
  if (!S_ISREG(status.st_mode)) reject({}, "cannot read '{}': it is not a regular file", path_);
  size_ = status.st_size;
}

std::string InputFile::own_path() const { return kiln::format("/proc/self/fd/{}", fd_.get()); }

void InputFile::require(int64_t offset, int64_t count) const {
  if (offset < 0 || count < 0 || count > size_ - offset) {
    reject({}, "'{}' is cut short: it has {} bytes, and {} were expected after the first {}", path_, size_, count,
           offset);
  }
}

void InputFile::read(int64_t offset, int64_t count, void* to) const {
  require(offset, count);
  for (int64_t done = 0; done < count;) {
    const ssize_t got = pread(fd_.get(), static_cast<char*>(to) + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) reject({}, "cannot read '{}': {}", path_, got == 0 ? "it shrank" : system_message());
    done += got;
  }
}

std::string InputFile::read(int64_t offset, int64_t count) const {
  require(offset, count);
  std::string bytes(count, '\0');
  read(offset, count, bytes.data());
  return bytes;
}

std::string read_file(const std::string& path) {
  const InputFile file(path);
  return file.read(0, file.size());
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  const auto give_up = [&](const std::string& cause) {
    fail(Status::environment_error, {}, "cannot write '{}': {}", path, cause);
  };
  std::error_code error;
  fs::create_directories(folder_of(path), error);
  if (error) give_up(error.message());

  std::random_device random;
  const std::string draft = kiln::format("{}.{:08x}{:08x}.tmp", path, random(), random());
  const Descriptor fd = own_descriptor(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!fd) give_up(system_message());
  const Handle<const char*> unless_renamed(draft.c_str(), unlink);
  for (const std::string_view part : parts) {
    if (!write_all(fd.get(), part)) give_up(system_message());
  }
  if (rename(draft.c_str(), path.c_str()) != 0) give_up(system_message());
}

bool file_exists(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode);
}

bool same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

std::string path_in(const std::string& folder, const std::string& name) {
  const fs::path joined = fs::path(folder) / name;
  const fs::path tidy = joined.lexically_normal();
  // "link/.." is not where the link stands.
  std::error_code ignored;
  if (joined.native().find("..") != std::string::npos && fs::exists(joined, ignored) && !same_file(joined, tidy)) {
    return joined;
  }
  return tidy;
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real.string();
}

std::string folder_of(const std::string& path) {
  const std::string folder = fs::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

std::string base_name(const std::string& path) { return fs::path(path).filename(); }

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

ScratchFolder::ScratchFolder() {
  const std::string parent = environment("TMPDIR").value_or("/tmp");
  std::string path = path_in(parent, "kiln-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) {
    fail(Status::environment_error, {}, "cannot make a folder in '{}' (set TMPDIR): {}", parent, system_message());
  }
  folder_ = {path, [](const std::string& folder) {
               std::error_code ignored;
               fs::remove_all(folder, ignored);
             }};
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace kiln
