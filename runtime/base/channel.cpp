#include "base/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/pack.hpp"
#include "base/process.hpp"

namespace kiln {
namespace {

std::optional<std::string> receive_bytes(int fd, size_t count, const Deadline& deadline) {
  std::string bytes(count, '\0');
  for (size_t done = 0; done < count;) {
    if (!wait_readable({fd}, deadline)) return std::nullopt;
    const ssize_t got = recv(fd, &bytes[done], count - done, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return std::nullopt;
    done += std::max<ssize_t>(got, 0);
  }
  return bytes;
}

}  // namespace

std::pair<Channel, Channel> Channel::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail(Status::environment_error, {}, "cannot make a socket for a worker: {}", system_message());
  }
  return {Channel(own_descriptor(ends[0])), Channel(own_descriptor(ends[1]))};
}

bool Channel::send(std::string_view message) const {
  const std::string frame = pack(message);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t sent = ::send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

std::optional<std::string> Channel::receive(const Deadline& deadline) const {
  const auto length = receive_bytes(fd(), sizeof(int64_t), deadline);
  if (!length) return std::nullopt;
  return receive_bytes(fd(), unpack<size_t>(*length), deadline);
}

void Channel::wait_for_hangup() const {
  pollfd watched{.fd = fd(), .events = POLLRDHUP};
  while (poll(&watched, 1, -1) <= 0) {
  }
}

}  // namespace kiln
