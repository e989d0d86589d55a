#include "os/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <thread>

#include "base/error.hpp"

namespace kiln {
namespace {

Descriptor open_lock_file(const std::string& path) {
  constexpr int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  // In a folder such as /tmp, O_CREAT alone is refused for a file that another user owns.
  if (Descriptor made = own_descriptor(open(path.c_str(), flags | O_CREAT | O_EXCL, 0444))) {
    fchmod(made.get(), 0444);
    return made;
  }
  return errno == EEXIST ? own_descriptor(open(path.c_str(), flags)) : Descriptor();
}

}  // namespace

FileLock::FileLock(const std::string& path, Mode mode, const std::function<void()>& before_waiting)
    : fd_(open_lock_file(path)) {
  const auto give_up = [&] { fail(Status::environment_error, {}, "cannot lock '{}': {}", path, system_message()); };
  if (!fd_) give_up();
  const int operation = mode == Mode::shared ? LOCK_SH : LOCK_EX;
  if (flock(fd_.get(), operation | LOCK_NB) == 0) return;
  if (errno != EWOULDBLOCK) give_up();
  before_waiting();
  while (flock(fd_.get(), operation) != 0) {
    if (errno != EINTR) give_up();
  }
}

Descriptor lock_byte(const std::string& path, int64_t offset, const Deadline& deadline) {
  Descriptor fd = own_descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666));
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
  // Polled, since a blocking wait has no time limit, and the holder may be a process that someone has stopped.
  while (fd && fcntl(fd.get(), F_OFD_SETLK, &range) != 0) {
    if ((errno != EAGAIN && errno != EACCES) || deadline.passed()) return {};
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return fd;
}

}  // namespace kiln
