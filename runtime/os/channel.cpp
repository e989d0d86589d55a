#include "os/channel.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/pack.hpp"

namespace kiln {
namespace {

/// The buffer grows as bytes arrive, so a damaged length costs no memory.
std::optional<std::string> receive_bytes(const Socket& socket, size_t count, const Deadline& deadline) {
  std::string bytes;
  for (size_t done = 0; done < count;) {
    if (done == bytes.size()) bytes.resize(std::min(count, std::max<size_t>(4 * done, 1 << 20)));
    const std::string_view got = socket.receive(std::span(bytes).subspan(done), deadline);
    if (got.empty()) return std::nullopt;
    done += got.size();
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

bool Channel::send(std::string_view message, const Deadline& deadline) const {
  return socket_.send(pack(message), deadline);
}

std::optional<std::string> Channel::receive(const Deadline& deadline, size_t max_bytes) const {
  const auto length = receive_bytes(socket_, sizeof(int64_t), deadline);
  if (!length || unpack<size_t>(*length) > max_bytes) return std::nullopt;
  return receive_bytes(socket_, unpack<size_t>(*length), deadline);
}

}  // namespace kiln
